"""Continuing a prompt with the f64 forward."""

import codecs
import secrets
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from tru_py.core.aliases import PathLike
from tru_py.core.errors import TruError
from tru_py.core.model import Model
from tru_py.reference.forward import Forward
from tru_py.reference.sampling import Sampling, sample_tokens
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


class Completer:
    """A model, loaded once to continue many prompts. The options of each are those of `generate`."""

    def __init__(self, model: PathLike | Model) -> None:
        self.model = model if isinstance(model, Model) else load(model)
        self.forward, self.tokenizer = Forward(self.model), tokenizer_for(self.model.vocabulary)

    def complete(self, prompt: str = "", **options: Any) -> Generation:
        return Stream(self, prompt, **options).result()


class Stream:
    """A generation that yields its text as it is made. The arguments are those of `generate`."""

    def __init__(
        self,
        model: PathLike | Model | Completer,
        prompt: str = "",
        *,
        max_tokens: int = 128,
        seed: int | None = None,
        ignore_end: bool = False,
        **sampling: float,
    ) -> None:
        if max_tokens < 0 or (seed or 0) < 0:
            raise TruError("the number of tokens and the seed must be 0 or more")
        loaded = model if isinstance(model, Completer) else Completer(model)
        greedy = (
            {"repeat_penalty": 1}
            if sampling.get("temperature") == 0 and not loaded.model.vocabulary.is_of_nodes
            else {}
        )
        options = Sampling(**{**loaded.model.sampling, **greedy, **sampling})  # type: ignore[arg-type]
        self.prompt, self.seed = prompt, secrets.randbelow(2**31) if seed is None else seed
        self._tokenizer = loaded.tokenizer
        self.unknown_words = self._tokenizer.unknown_words(prompt)
        self._tokens: list[int] = []
        self._parts: list[str] = []
        ids = self._tokenizer.prompt(prompt).tolist()
        self._rest = self._run(sample_tokens(loaded.forward, ids, options, self.seed, ignore_end), max_tokens)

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
    """Continue `prompt`. `sampling` is any of temperature, top_k, top_p, min_p and repeat_penalty.

    Their defaults are those that the file carries, or else llama.cpp's. For text, a temperature of 0
    takes the likeliest token, so the file's repeat penalty does not apply.
    """
    return Stream(model, prompt, max_tokens=max_tokens, seed=seed, ignore_end=ignore_end, **sampling).result()
