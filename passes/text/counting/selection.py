"""Choosing the contexts that earn a memory: those that gain most over their parents on a sample."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.shards import map_shards
from tru_py.core.threads import kernel
from tru_py.passes.common.contexts import Contexts

DISCOUNT = 0.85  # of each count, in the estimate of a context's gain
LEAST_GAIN = 0.004  # nats over the whole sample; a context that settles an even choice gains more
LONG_SINGLETON = 0.5  # a context of over two tokens that occurs once rarely returns, so it counts for this
_SHARD_CELLS, _MOST_SHARDS = 1 << 20, 12  # each is a pass over the sample


@kernel
def _grow(rows: Array, lower: Array, tokens: int, end: int, nodes: Array, gains: Array) -> int:
    """Walk the trie of `rows` (next token, then the context, latest first), depth first.

    `lower` holds each row's probability under its parent. A node is (parent, token, length), and the number
    of nodes is returned.
    """
    order, spare = np.arange(len(rows)).astype(np.int32), np.empty(len(rows), np.int32)
    tally, distinct = np.zeros(tokens, np.int32), np.empty(tokens + 1, np.int32)
    chances = np.empty(tokens, np.float32)
    count, pending = 0, [(0, len(rows), 0, -1)]
    while pending:
        start, stop, length, node = pending.pop()
        size = stop - start
        if length:
            kinds, gain, loss = 0, 0.0, 0.0
            for at in range(start, stop):
                token = rows[order[at], 0]
                distinct[kinds], chances[token] = token, lower[order[at]]
                kinds += tally[token] == 0
                tally[token] += 1
            for at in range(kinds):
                token = distinct[at]
                chance = np.float32((tally[token] - DISCOUNT + DISCOUNT * kinds * chances[token]) / size)
                gain += (tally[token] - DISCOUNT) * np.log(chance / chances[token])
                loss, chances[token], tally[token] = loss + tally[token] * (1 - chance), chance, 0
            for at in range(start, stop if size > 1 else start):
                lower[order[at]] = chances[rows[order[at], 0]]
            token = rows[order[start], length]
            if size == 1 and length > 2:
                gain *= LONG_SINGLETON
            nodes[count, 0], nodes[count, 1], nodes[count, 2], gains[count] = node, token, length, gain
            node, count = count, count + 1
            if size == 1 or loss < LEAST_GAIN or token == end or length + 1 == rows.shape[1]:
                continue
        kinds = 0
        for at in range(start, stop):
            token = rows[order[at], length + 1]
            if not tally[token]:
                distinct[kinds], kinds = token, kinds + 1
            tally[token] += 1
        first = start
        for at in range(kinds):
            token = distinct[at]
            pending.append((first, first + tally[token], length + 1, node))
            first, tally[token] = first + tally[token], first
        for at in range(start, stop):
            token = rows[order[at], length + 1]
            spare[tally[token]] = order[at]
            tally[token] += 1
        for at in range(start, stop):
            order[at] = spare[at]
        for at in range(kinds):
            tally[distinct[at]] = 0
    return count


def _best_of_shard(unigram: Array, end: int, most: int, rows: Array) -> tuple[Array, Array]:
    """The spellings and gains of the `most` best contexts."""
    nodes, gains = np.empty((rows.size, 3), np.int32), np.empty(rows.size, np.float32)
    count = _grow(rows, unigram[rows[:, 0]], len(unigram), end, nodes, gains)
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


@kernel
def _gather(ids: Array, places: Array, shard: int, rows: Array) -> int:
    count = 0
    for at in range(rows.shape[1] - 1, len(ids)):
        if places[ids[at - 1]] == shard:
            for back in range(rows.shape[1]):
                rows[count, back] = ids[at - back]
            count += 1
    return count


def _shards(ids: Array, counts: Array, end: int, depth: int) -> Iterator[Array]:
    """Rows for _grow. All positions of one token go to one shard, so no two shards share a context."""
    shards = max(2, min(len(ids) * (depth + 2) // _SHARD_CELLS, _MOST_SHARDS))
    places = ((np.cumsum(counts) - counts) * shards // len(ids)).astype(np.uint8)
    padded = np.concatenate([np.full(depth, end, np.int32), ids])
    for shard in np.unique(places):
        rows = np.empty((counts[places == shard].sum() + 1, depth + 2), np.int32)
        if count := _gather(padded, places, shard, rows):
            yield rows[:count]


def _ranked(ids: Array, tokens: int, end: int, depth: int, most: int) -> tuple[Array, Array]:
    counts = np.bincount(ids, minlength=tokens)
    unigram = (np.maximum(counts, 1) / len(ids)).astype(np.float32)
    best = partial(_best_of_shard, unigram, end, most)
    spellings, gains = map(
        np.concatenate, zip(*map_shards(best, _shards(ids, counts, end, depth)), strict=True)
    )
    order = np.argsort(-gains, kind="stable")[:most]
    return spellings[order], gains[order]


def choose_contexts(ids: Array, tokens: int, end: int, depth: int, most: int) -> Contexts:
    """The best contexts that reach up to `depth` tokens back, and their parents: `most` in all, at most."""
    spellings, _ = _ranked(ids, tokens, end, depth, most)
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
