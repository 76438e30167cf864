"""Views of a token stream that may be far larger than memory: its parts, a sample, and what lies behind."""

from collections.abc import Sequence

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.corpus import Corpus
from tru_py.core.threads import evenly, kernel

_SAMPLED_RUN = 4096  # tokens
# Induction predicts a token that repeats a recent trigram, so it counts for this share of a fresh one.
REPEAT_SHARE, REPEAT_REACH = 0.25, 400


def around(runs: Sequence[slice], total: int) -> list[slice]:
    """The spans of range(total) that the sorted `runs` leave."""
    edges = [0, *(edge for run in runs for edge in (run.start, run.stop)), total]
    return [slice(start, stop) for start, stop in zip(edges[::2], edges[1::2], strict=True) if start < stop]


def cut(spans: Sequence[slice], size: int) -> list[slice]:
    """The spans in pieces of at most `size`."""
    return [slice(at, min(at + size, s.stop)) for s in spans for at in range(s.start, s.stop, size)]


def sample(corpus: Corpus, spans: Sequence[slice], most: int, opening: int) -> Array:
    """The opening token, then the spans, or evenly spaced runs of them that hold about `most` tokens."""
    runs = cut(spans, _SAMPLED_RUN)
    chosen = [corpus.ids[runs[index]] for index in evenly(len(runs), -(-most // _SAMPLED_RUN))]
    return np.concatenate([[opening], *chosen], dtype=np.int32)


def since(ids: Array, boundary: int) -> Array:
    """How far each position lies from the boundary token before it, or from position 0."""
    positions = np.arange(len(ids), dtype=np.int32)
    return positions - np.maximum.accumulate(np.where(ids == boundary, positions, 0))


def behind(ids: Array, boundary: int, offsets: int) -> Array:
    """(positions, offsets): the tokens 1, 2, ... back. Looking back stops at a boundary token."""
    steps = np.minimum(since(ids, boundary)[:, None], np.arange(1, offsets + 1, dtype=np.int32))
    return ids[np.arange(len(ids), dtype=np.int32)[:, None] - steps]


@kernel
def _mark_repeats(ids: Array, reach: int, latest: Array, marks: Array) -> None:
    for at in range(2, len(ids)):
        code = (np.int64(ids[at - 2]) * 1_000_003 + ids[at - 1]) * 1_000_003 + ids[at]
        slot = (code * 0x2545F4914F6CDD1D >> 32) & len(latest) - 1
        last, latest[slot] = latest[slot], at
        marks[at] = last > 0 and at - last <= reach and ids[last] == ids[at] and ids[last - 1] == ids[at - 1]


def repeats(ids: Array) -> Array:
    """Which tokens repeat a trigram within REPEAT_REACH positions. Hash collisions hide a few."""
    marks = np.zeros(len(ids), bool)
    _mark_repeats(np.array(ids, np.int32), REPEAT_REACH, np.zeros(1 << 14, np.int64), marks)
    return marks
