"""The log-probability of each of many sequences, in memory that does not grow with their number or length."""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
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
    found: Array = field(default_factory=lambda: np.zeros(0))  # the log-probabilities from there on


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
    first = min(part.first for part in batch)
    found = forward.log_probabilities(
        forward.residual(ids[:, :-1], first=first - 1)[scored[:, first:]], ids[scored]
    )
    for part, own in zip(batch, np.split(found, np.cumsum(scored.sum(axis=1))[:-1]), strict=True):
        part.found = own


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
    forward: Forward, sequences: Iterable[tuple[Label, Iterable[Array]]], window: int
) -> Iterator[tuple[Label, Iterator[tuple[Array, Array]]]]:
    """Each sequence's label, then its tokens and their log-probabilities. Sequences come and go in pieces."""
    parts = (
        _Part(number, label, ids, first)
        for number, (label, pieces) in enumerate(sequences)
        for ids, first in _windows(pieces, forward.model.vocabulary, window)
    )
    for (_, label), own in groupby(_scored(forward, parts), lambda part: (part.sequence, part.label)):
        yield label, ((part.ids[part.first :], part.found) for part in own)
