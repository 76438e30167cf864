"""The log-probability of each of many sequences, in memory that does not grow with their number or length."""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import Generic, TypeVar

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.threads import each, serial_blas
from tru_py.core.vocabulary import Vocabulary
from tru_py.metrics.text import window_ids, windows
from tru_py.reference.forward import Forward

Label = TypeVar("Label")

_BATCH = 512  # positions, with padding
_AHEAD = 1 << 14  # tokens that are read before any is scored, so that like lengths can share a batch


@dataclass(eq=False)
class _Part(Generic[Label]):
    """One window of a sequence."""

    sequence: int
    label: Label
    ids: Array
    first: int  # the first position that is scored
    log_probability: float = 0.0


def _windows(pieces: Iterable[Array], vocabulary: Vocabulary, size: int) -> Iterator[tuple[Array, int]]:
    """The ids and first scored position of each window, after a start token. There is at least one."""
    held, offset, pieces = np.array([vocabulary.start], np.int32), 0, iter(pieces)
    for window in windows(sys.maxsize, size, every_token=True):
        held, offset = held[window.start - offset :], window.start
        while len(held) <= window.stop - offset and (more := next(pieces, None)) is not None:
            held = np.concatenate([held, more])
        yield window_ids(vocabulary, held[: window.stop - offset]), window.first - offset
        if len(held) <= window.stop - offset:
            return


def _batches(parts: list[_Part]) -> Iterator[list[_Part]]:
    waiting = sorted((part for part in parts if part.first < len(part.ids)), key=lambda part: -len(part.ids))
    at = 0
    while at < len(waiting):
        yield (batch := waiting[at : at + max(_BATCH // len(waiting[at].ids), 1)])
        at += len(batch)


def _score(forward: Forward, batch: list[_Part]) -> None:
    """Padding follows each sequence, where attention cannot see it."""
    ids = np.zeros((len(batch), len(batch[0].ids)), np.int32)
    scored = np.zeros(ids.shape, bool)
    for row, part in enumerate(batch):
        ids[row, : len(part.ids)], scored[row, part.first : len(part.ids)] = part.ids, True
    found = forward.log_probabilities(forward.residual(ids[:, :-1])[scored[:, 1:]], ids[scored])
    for part, total in zip(batch, np.bincount(np.nonzero(scored)[0], found).tolist(), strict=True):
        part.log_probability = total


def _scored(forward: Forward, parts: Iterator[_Part]) -> Iterator[_Part]:
    while True:
        ahead, tokens = [], 0
        while tokens < _AHEAD and (part := next(parts, None)):
            ahead.append(part)
            tokens += len(part.ids)
        if not ahead:
            return
        if len(batches := list(_batches(ahead))) == 1:  # threads would cost more than they save
            _score(forward, batches[0])
        else:
            with serial_blas():
                each(partial(_score, forward), batches)
        yield from ahead


def log_probabilities(
    forward: Forward, sequences: Iterable[tuple[Label, Iterable[Array]]], window: int, unknown: int
) -> Iterator[tuple[Label, float, int, int]]:
    """Each sequence's label, log-probability, tokens, and tokens that are `unknown`. It comes in pieces."""
    parts = (
        _Part(number, label, ids, first)
        for number, (label, pieces) in enumerate(sequences)
        for ids, first in _windows(pieces, forward.model.vocabulary, window)
    )
    for _, own in groupby(_scored(forward, parts), lambda part: part.sequence):
        total, tokens, unknowns = 0.0, 0, 0
        for part in own:
            targets = part.ids[part.first :]
            total, tokens = total + part.log_probability, tokens + len(targets)
            unknowns += int(np.count_nonzero(targets == unknown))
        yield part.label, total, tokens, unknowns
