"""Choosing the next token from logits, in llama.cpp's order and with its defaults."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from tru_py.core.aliases import Array
from tru_py.core.errors import TruError
from tru_py.reference.forward import Cache, Forward


@dataclass(frozen=True)
class Sampling:
    temperature: float = 0.8  # 0 takes the likeliest token
    top_k: int = 40  # 0 keeps every token
    top_p: float = 0.95
    min_p: float = 0.05  # as a share of the likeliest token's probability
    repeat_penalty: float = 1.0
    penalty_window: int = 64  # the latest tokens, which that penalty applies to

    def __post_init__(self) -> None:
        for name, holds, bounds in (
            ("temperature", 0 <= self.temperature < math.inf, "0 or more"),
            ("top-k", self.top_k >= 0, "0 or more"),
            ("top-p", 0 <= self.top_p <= 1, "from 0 to 1"),
            ("min-p", 0 <= self.min_p <= 1, "from 0 to 1"),
            ("repeat-penalty", 1e-3 <= self.repeat_penalty <= 1e3, "from 0.001 to 1000"),
            ("the penalty's window", self.penalty_window >= 0, "0 or more"),
        ):
            if not holds:
                raise TruError(f"{name} must be {bounds}")

    def distribution(self, logits: Array, history: Sequence[int]) -> tuple[Array, Array]:
        """The tokens that may follow `history`, likeliest first, and their probabilities."""
        logits, recent = (
            logits.copy(),
            np.unique(np.asarray(history[max(len(history) - self.penalty_window, 0) :], int)),
        )
        logits[recent] *= np.where(logits[recent] > 0, 1 / self.repeat_penalty, self.repeat_penalty)
        if self.temperature < 1e-6:
            return np.array([logits.argmax()]), np.ones(1)
        count = min(self.top_k or len(logits), len(logits))
        tokens = np.flatnonzero(logits >= np.partition(logits, -count)[-count])
        tokens = tokens[np.argsort(-logits[tokens], kind="stable")[:count]]
        shares = softmax(logits[tokens])
        kept = (np.cumsum(shares) - shares < self.top_p) & (shares >= self.min_p * shares[0])
        tokens = tokens[: max(np.count_nonzero(kept), 1)]
        return tokens, softmax(logits[tokens] / self.temperature)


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
        tokens, probabilities = sampling.distribution(logits, history)
        unread = [int(rng.choice(tokens, p=probabilities))]
        history += unread
        yield unread[0]
