"""Choosing the contexts that earn a memory: those that gain most over their parents on a sample."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.shards import map_shards
from tru_py.core.threads import kernel
from tru_py.passes.common.contexts import Contexts

DISCOUNT = 0.85  # of each count, in the estimate of a context's gain
LEAST_GAIN = 0.004  # nats over the whole sample; a context that settles an even choice gains more
LONG_SINGLETON = 0.5  # a context of over two tokens that occurs once rarely returns, so it counts for this
USUAL_DEPTH = 3  # tokens before the last; in prose and code, induction serves longer matches better
MAX_DEPTH = 31  # for a list; each token back takes a head and an id's width
SPARED_SHARE = 0.002  # of the contexts that gain, which a list may lose for being too long
_SHARD_CELLS = 1 << 22


@kernel
def _grow(rows: Array, lower: Array, tokens: int, end: int, breaks: Array, nodes: Array, gains: Array) -> int:
    """Walk the trie of `rows` (next token, then the context, latest first), depth first.

    `lower` holds each row's probability under its parent. A node is (parent, token, length), and the number
    of nodes is returned.
    """
    order, spare = np.arange(len(rows)).astype(np.int32), np.empty(len(rows), np.int32)
    tally, distinct = np.zeros(tokens, np.int32), np.empty(tokens, np.int32)
    count, pending = 0, [(0, len(rows), 0, -1, False)]
    while pending:
        start, stop, length, node, crossed = pending.pop()
        size = stop - start
        if length:
            kinds, gain, loss = 0, 0.0, 0.0
            for row in order[start:stop]:
                kinds += tally[rows[row, 0]] == 0
                tally[rows[row, 0]] += 1
            for row in order[start:stop]:
                seen = tally[rows[row, 0]]
                log = np.log(np.float32((seen - DISCOUNT + DISCOUNT * kinds * np.exp(lower[row])) / size))
                gain += (1 - DISCOUNT / seen) * (log - lower[row])
                loss, lower[row] = loss - log, log
            for row in order[start:stop]:
                tally[rows[row, 0]] = 0
            token = rows[order[start], length]
            if size == 1 and length > 2:
                gain *= 0 if crossed else LONG_SINGLETON
            nodes[count, 0], nodes[count, 1], nodes[count, 2], gains[count] = node, token, length, gain
            node, count, crossed = count, count + 1, crossed or breaks[token]
            if size == 1 or loss < LEAST_GAIN or token == end or length + 1 == rows.shape[1]:
                continue
            if length > USUAL_DEPTH and (crossed or kinds == 1):  # a list's answers depend on their own line
                continue
        kinds = 0
        for row in order[start:stop]:
            token = rows[row, length + 1]
            if not tally[token]:
                distinct[kinds], kinds = token, kinds + 1
            tally[token] += 1
        at = start
        for token in distinct[:kinds]:
            pending.append((at, at + tally[token], length + 1, node, crossed))
            at, tally[token] = at + tally[token], at
        for row in order[start:stop]:
            spare[tally[rows[row, length + 1]]] = row
            tally[rows[row, length + 1]] += 1
        for at in range(start, stop):
            order[at] = spare[at]
        for token in distinct[:kinds]:
            tally[token] = 0
    return count


def _best_of_shard(
    log_unigram: Array, end: int, breaks: Array, most: int, rows: Array
) -> tuple[Array, Array]:
    """The spellings and gains of the `most` best contexts."""
    nodes, gains = np.empty((rows.size, 3), np.int32), np.empty(rows.size, np.float32)
    count = _grow(rows, log_unigram[rows[:, 0]], len(breaks), end, breaks, nodes, gains)
    worthy = np.flatnonzero((gains[:count] > LEAST_GAIN) & (nodes[:count, 2] > 1))
    if len(worthy) > most:
        worthy = worthy[gains[worthy] >= np.partition(gains[worthy], -most)[-most]]
    spellings, at, places = (
        np.full((len(worthy), rows.shape[1] - 1), -1, np.int32),
        worthy,
        np.arange(len(worthy)),
    )
    while len(at):
        parents, token, length = nodes[at].T
        spellings[places, length - 1] = token
        at, places = parents[parents >= 0], places[parents >= 0]
    return spellings, gains[worthy]


def _shards(ids: Array, counts: Array, end: int, depth: int) -> Iterator[Array]:
    """Rows for _grow. All positions of one token go to one shard, so no two shards share a context."""
    padded = np.concatenate([np.full(depth, end, np.int32), ids])
    windows = np.lib.stride_tricks.sliding_window_view(padded, depth + 2)
    shards = max(2, windows.size // _SHARD_CELLS)
    places = ((np.cumsum(counts) - counts) * shards // len(ids)).astype(np.int16)[ids[:-1]]
    order, stops = np.argsort(places, kind="stable"), np.cumsum(np.bincount(places))
    yield from (np.ascontiguousarray(windows[part][:, ::-1]) for part in np.split(order, stops) if len(part))


def _ranked(
    ids: Array, tokens: int, end: int, line_breaks: Sequence[int], depth: int, most: int
) -> tuple[Array, Array]:
    counts, breaks = np.bincount(ids, minlength=tokens), np.isin(np.arange(tokens), line_breaks)
    log_unigram = np.log(np.maximum(counts, 1) / len(ids)).astype(np.float32)
    best = partial(_best_of_shard, log_unigram, end, breaks, most)
    spellings, gains = map(
        np.concatenate, zip(*map_shards(best, _shards(ids, counts, end, depth)), strict=True)
    )
    order = np.argsort(-gains, kind="stable")[:most]
    return spellings[order], gains[order]


def needed_depth(ids: Array, tokens: int, end: int, line_breaks: Sequence[int]) -> int:
    """How far back the contexts of a list must reach."""
    spellings, _ = _ranked(ids, tokens, end, line_breaks, MAX_DEPTH, len(ids))
    within_line = ~np.isin(spellings, line_breaks).any(axis=1)
    depths = np.append((spellings[within_line] >= 0).sum(axis=1) - 1, USUAL_DEPTH)
    return max(int(np.quantile(depths, 1 - SPARED_SHARE, method="higher")), USUAL_DEPTH)


def choose_contexts(
    ids: Array, tokens: int, end: int, line_breaks: Sequence[int], depth: int, most: int
) -> Contexts:
    """The best contexts that reach up to `depth` tokens back, and their parents: `most` in all, at most."""
    spellings, _ = _ranked(ids, tokens, end, line_breaks, depth, most)
    every = Contexts.of(tokens, end, spellings)
    # A parent ranks with its best child, and comes first among equals, so that it is always kept too.
    ranks, lengths = np.full(len(every), len(spellings)), (spellings >= 0).sum(axis=1)
    for length in np.unique(lengths):
        ranks[every.longest(spellings[lengths == length, :length])] = np.flatnonzero(lengths == length)
    for level in every.levels[:0:-1]:
        np.minimum.at(ranks, every.parents[level], ranks[level].copy())
    kept = np.sort(np.argsort(ranks[tokens:], kind="stable")[:most])
    renumbered = np.arange(len(every))
    renumbered[tokens + kept] = tokens + np.arange(len(kept))
    parents, earlier = np.divmod(every.keys[kept], tokens)
    return Contexts(tokens, end, renumbered[parents] * tokens + earlier)
