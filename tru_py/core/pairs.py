"""Weighted counts of the pairs of items that share a history, in time that is linear in the rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from tru_py.core.aliases import Array
from tru_py.core.histories import Histories
from tru_py.core.threads import each, kernel

_PIECE = 1_000_000  # pairs that a thread counts at a time


@dataclass(frozen=True, eq=False)
class Pairs:
    """Several (tokens, tokens) matrices on the same cells, in CSR form."""

    starts: Array
    columns: Array
    values: Array  # (cells, channels) f32

    def matrix(self, values: Array) -> csr_array:
        """With a value for each cell."""
        return csr_array((values, self.columns, self.starts), shape=(len(self.starts) - 1,) * 2)


@dataclass(frozen=True, eq=False)
class Channel:
    """Rows a and b of one history add by_row[a] · by_row[b] · by_gap[b − a] to the cell of their items."""

    by_gap: Array  # with the gap 0 in its middle
    by_row: Array
    by_tie: float = 0.0  # added to by_gap where the two rows have the same time


@kernel
def _count(
    edges: Array,
    rows: Array,
    table: tuple[Array, Array, Array, Array],
    weights: tuple[Array, Array, Array],
    slots: Array,
    found: tuple[Array, Array, Array],
) -> None:
    """Item i has rows[edges[i] : edges[i + 1]]. `slots` holds each token's latest cell."""
    items, owners, starts, times = table
    (by_gap, by_row, by_tie), (stops, columns, values) = weights, found
    reach, cells = len(by_gap) // 2, 0
    for item in range(len(stops)):
        first = cells
        for row in rows[edges[item] : edges[item + 1]]:
            user = owners[row]
            for other in range(max(starts[user], row - reach), min(starts[user + 1], row + reach + 1)):
                if other == row:
                    continue
                cell = slots[items[other]]
                if cell < first:
                    cell = slots[items[other]] = cells
                    columns[cell] = items[other]
                    cells += 1
                tied = np.float32(times[row] == times[other])
                for channel in range(len(by_tie)):
                    weight = by_gap[other - row + reach, channel] + tied * by_tie[channel]
                    values[cell, channel] += weight * by_row[row, channel] * by_row[other, channel]
        stops[item] = cells


def _strongest(stops: Array, strengths: Array, most: int) -> Array:
    """A mask of at most `most` cells of each row."""
    kept, lengths = np.ones(len(strengths), bool), np.diff(stops, prepend=0)
    for stop, length in zip(stops[lengths > most], lengths[lengths > most], strict=True):
        kept[stop - length + np.argpartition(strengths[stop - length : stop], -most)[:-most]] = False
    return kept


def count_pairs(histories: Histories, channels: Sequence[Channel], most: int | None = None) -> Pairs:
    """An item keeps the `most` cells that stand furthest above their noise in the first channel."""
    tokens, gaps = len(histories.vocabulary), len(channels[0].by_gap)
    rows = np.argsort(histories.items, kind="stable").astype(np.int32)
    edges, noise = np.append(0, np.cumsum(histories.uses)), np.sqrt(histories.uses + 1, dtype=np.float32)
    times = np.zeros(len(rows)) if histories.times is None else histories.times
    table = (histories.items, histories.owners, histories.starts.astype(np.int64), times)
    weights = tuple(
        np.stack([getattr(channel, name) for channel in channels], -1, dtype=np.float32)
        for name in ("by_gap", "by_row", "by_tie")
    )
    pairs = np.bincount(histories.items, np.minimum(histories.lengths, gaps)[histories.owners], tokens)
    cuts = np.unique([0, *np.searchsorted(np.cumsum(pairs), np.arange(0, pairs.sum(), _PIECE)), tokens])

    def count(piece: slice) -> tuple[Array, Array, Array]:
        room = int(np.minimum(pairs[piece], tokens).sum())
        stops, columns = np.zeros(piece.stop - piece.start, np.int64), np.zeros(room, np.int32)
        values, slots = np.zeros((room, len(channels)), np.float32), np.full(tokens, -1, np.int32)
        _count(edges[piece.start :], rows, table, weights, slots, (stops, columns, values))
        columns, values = columns[: stops[-1]], values[: stops[-1]]
        kept = _strongest(stops, values[:, 0] / noise[columns], most or tokens)
        return np.minimum(np.diff(stops, prepend=0), most or tokens), columns[kept], values[kept]

    lengths, columns, values = map(np.concatenate, zip(*each(count, map(slice, cuts, cuts[1:])), strict=True))
    return Pairs(np.append(0, np.cumsum(lengths)).astype(np.int32), columns, values)
