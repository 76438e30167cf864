"""Weighted sums of a table's rows, and the best entries of each row."""

import numpy as np
from scipy.sparse import csr_array

from tru_py.core.aliases import Array
from tru_py.core.simd import LANES, fma, load, peak, store
from tru_py.core.threads import each, kernel, pieces, subkernel


@kernel
def _add_rows(starts: Array, rows: Array, weights: Array, table: Array, first: int, sums: Array) -> None:
    for row in range(len(sums)):
        for cell in range(starts[row], starts[row + 1]):
            if weights[cell]:
                for at in range(0, sums.shape[1], LANES):
                    store(
                        sums,
                        row,
                        at,
                        fma(weights[cell], load(table, rows[cell], first + at), load(sums, row, at)),
                    )


def summed_rows(weights: csr_array, table: Array, columns: slice = slice(None)) -> Array:
    """weights @ table[:, columns] in f32, for a whole number of quantised blocks of columns."""
    first, stop, _ = columns.indices(table.shape[1])
    sums, table = (
        np.zeros((weights.shape[0], stop - first), np.float32),
        np.require(table, np.float32, ["C", "W"]),
    )
    starts, rows = (part.astype(np.int32, copy=False) for part in (weights.indptr, weights.indices))
    values = weights.data.astype(np.float32, copy=False)
    each(
        lambda piece: _add_rows(starts[piece.start :], rows, values, table, first, sums[piece]),
        pieces(len(sums), 1024),
    )
    return sums


@subkernel
def _floor(peaks: Array, count: int) -> np.float32:
    """A score that at least `count` of the peaks exceed, and not many more, by bisection."""
    low, high = np.float32(np.inf), np.float32(-np.inf)
    for score in peaks:
        low, high = score if -np.inf < score < low else low, max(high, score)
    found = np.float32(-np.inf)
    for _ in range(10):
        middle, above = np.float32(0.5) * (low + high), 0
        for at in range(len(peaks)):
            above += peaks[at] > middle
        low, high, found = (middle, high, middle) if above >= count else (low, middle, found)
    return found


@kernel
def _best(scores: Array, found: Array, kept: Array, peaks: Array) -> None:
    """`kept` holds the best scores so far in falling order. Most stretches have no peak above them."""
    last = found.shape[1] - 1
    for row in range(len(scores)):
        for stretch in range(len(peaks)):
            peaks[stretch] = peak(load(scores, row, stretch * LANES))
        floor = _floor(peaks, last + 1)
        for place in range(last + 1):
            kept[place], found[row, place] = floor, -1
        for stretch in range(len(peaks) + 1):
            if stretch < len(peaks) and peaks[stretch] <= kept[last]:
                continue
            for column in range(stretch * LANES, min((stretch + 1) * LANES, scores.shape[1])):
                score, place = scores[row, column], last
                if score > kept[last]:
                    while place and kept[place - 1] < score:
                        kept[place], found[row, place] = kept[place - 1], found[row, place - 1]
                        place -= 1
                    kept[place], found[row, place] = score, column


def best_columns(scores: Array, k: int) -> Array:
    """(rows, k): the columns of each row's highest scores, equal ones in order. −1 stands for −inf."""
    k = min(k, scores.shape[1])
    if k > 256:
        order = np.argsort(-scores, axis=1, kind="stable")[:, :k]
        return np.where(np.take_along_axis(scores, order, 1) > -np.inf, order, -1)
    found = np.empty((len(scores), k), np.int64)
    _best(
        np.require(scores, np.float32, ["C", "W"]),
        found,
        np.empty(k, np.float32),
        np.empty(scores.shape[1] // LANES, np.float32),
    )
    return found
