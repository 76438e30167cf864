"""Continuing a prompt with the f64 forward."""

import codecs
import secrets
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from tru_py.aliases import PathLike
from tru_py.errors import TruError
from tru_py.model import Model
from tru_py.reference.forward import Cache, Forward
from tru_py.reference.sampling import Sampling
from tru_py.storage.llama import load
from tru_py.tokenizing.tokenizer import tokenizer_for


@dataclass(frozen=True)
class Generation:
    prompt: str
    text: str  # what follows the prompt
    tokens: tuple[int, ...]  # with the end token, if the model gave it
    stopped: str  # "end" or "length"
    seed: int
    unknown_words: Mapping[str, list[str]]  # of the prompt, each with its near matches


def sample_tokens(
    forward: Forward, prompt: Sequence[int], sampling: Sampling, seed: int, ignore_end: bool = False
) -> Iterator[int]:
    """Tokens without end. When the context is full, its later half is read again into a fresh cache."""
    model, rng = forward.model, np.random.default_rng(seed)
    opening = [model.vocabulary.start] if model.vocabulary.adds_start else []
    history, cache, unread = list(prompt), Cache(), list(prompt)
    while True:
        if cache.length + len(unread) > model.context_length:
            cache, unread = Cache(), opening + history[-max(model.context_length // 2, 1) :]
        logits = forward.read_out(forward.residual(unread, cache)[-1])
        if ignore_end:
            logits[model.vocabulary.end] = -np.inf
        tokens, chances = sampling.chances(logits, history)
        unread = [int(rng.choice(tokens, p=chances))]
        history += unread
        yield unread[0]


class Stream:
    """A generation that yields its text as it is made. The arguments are those of `generate`."""

    def __init__(
        self,
        model: PathLike | Model,
        prompt: str = "",
        *,
        max_tokens: int = 128,
        seed: int | None = None,
        ignore_end: bool = False,
        **sampling: float,
    ) -> None:
        if max_tokens < 0 or (seed or 0) < 0:
            raise TruError("the number of tokens and the seed must be 0 or more")
        options = Sampling(**sampling)  # type: ignore[arg-type]
        model = model if isinstance(model, Model) else load(model)
        self.prompt, self.seed = prompt, secrets.randbelow(2**31) if seed is None else seed
        self._tokenizer = tokenizer_for(model.vocabulary)
        self.unknown_words = self._tokenizer.unknown_words(prompt)
        self._tokens: list[int] = []
        self._parts: list[str] = []
        ids = self._tokenizer.prompt(prompt).tolist()
        self._rest = self._run(sample_tokens(Forward(model), ids, options, self.seed, ignore_end), max_tokens)

    def _run(self, tokens: Iterator[int], count: int) -> Iterator[str]:
        decoder = codecs.getincrementaldecoder("utf-8")("replace")  # a token may be part of a character
        for _, token in zip(range(count), tokens, strict=False):
            self._tokens.append(token)
            if text := decoder.decode(b"".join(self._tokenizer.pieces([token]))):
                self._parts.append(text)
                yield text
            if token == self._tokenizer.vocabulary.end:
                return

    def __iter__(self) -> Iterator[str]:
        return self._rest

    def result(self) -> Generation:
        """The whole generation, finishing it if need be."""
        list(self._rest)
        stopped = "end" if self._tokens[-1:] == [self._tokenizer.vocabulary.end] else "length"
        text = "".join(self._parts)
        return Generation(self.prompt, text, tuple(self._tokens), stopped, self.seed, self.unknown_words)


def generate(
    model: PathLike | Model,
    prompt: str = "",
    *,
    max_tokens: int = 128,
    seed: int | None = None,
    ignore_end: bool = False,
    **sampling: float,
) -> Generation:
    """Continue `prompt`. `sampling` is any of temperature, top_k, top_p, min_p and repeat_penalty."""
    return Stream(model, prompt, max_tokens=max_tokens, seed=seed, ignore_end=ignore_end, **sampling).result()
