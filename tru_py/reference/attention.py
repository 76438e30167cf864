"""Causal attention. Arrays are (batch, heads, positions, head size); queries are the last positions."""

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.simd import LANES, TILE, exp, larger, load, multiply, peak, splat, store, total
from tru_py.core.threads import kernel, subkernel

_QUERIES = 4 * TILE  # at a time, so that their scores stay in the cache


def attention_weights(queries: Array, keys: Array) -> Array:
    """A weight that would be subnormal, and so slow to compute with, is 0."""
    count, size = queries.shape[2:]
    scores = (queries * size**-0.5) @ keys.swapaxes(2, 3)
    np.copyto(scores[..., -count:], -np.inf, where=~np.tri(count, dtype=bool))
    scores -= scores.max(axis=-1, keepdims=True)
    floor = np.log(np.finfo(scores.dtype).tiny) / 2
    kept = scores > floor
    np.exp(np.maximum(scores, floor, out=scores), out=scores)
    scores *= kept
    return np.divide(scores, scores.sum(axis=-1, keepdims=True), out=scores)


@subkernel
def _odds(scores: Array, row: int, seen: int, factor: float) -> float:
    """In place, and 0 from `seen` on. Returns their sum, which is NaN if a score was not finite."""
    for at in range(seen, scores.shape[1]):
        scores[row, at] = -1e30
    highest, sums = splat(-1e30), splat(0)
    for at in range(0, scores.shape[1], LANES):
        highest = larger(highest, load(scores, row, at))
    top = peak(highest)
    for at in range(0, scores.shape[1], LANES):
        gaps = (load(scores, row, at) - top) * factor
        odds = larger(exp(gaps) - 1e-19, 0)
        store(scores, row, at, odds)
        sums = sums + odds + (gaps - gaps)
    return total(sums)


@kernel
def _mix(queries: Array, keys: Array, values: Array, mixed: Array) -> None:
    (count, size), length = queries.shape[2:], keys.shape[2]
    padded = length + -length % LANES
    # Panels of LANES keys, and of LANES columns of the values.
    turned = np.zeros((padded // LANES, size, LANES), np.float32)
    own = np.zeros((size // LANES, padded, LANES), np.float32)
    asked, sums = np.zeros((_QUERIES, size), np.float32), np.zeros((_QUERIES, size), np.float32)
    work, totals = np.zeros(_QUERIES * padded, np.float32), np.zeros(_QUERIES, np.float32)
    for prompt, head in np.ndindex(queries.shape[:2]):
        for at in range(length):
            for column in range(size):
                turned[at // LANES, column, at % LANES] = keys[prompt, head, at, column]
            for panel in range(len(own)):
                store(own[panel], at, 0, load(values[prompt, head], at, panel * LANES))
        for first in range(0, count, _QUERIES):
            rows = min(_QUERIES, count - first)
            tiled, seen = rows + -rows % TILE, length - count + first + rows
            for row in range(rows):
                for at in range(0, size, LANES):
                    store(asked, row, at, load(queries[prompt, head], first + row, at))
            scores = work[: tiled * (seen + -seen % LANES)].reshape(tiled, -1)
            for at in range(0, seen, LANES):
                multiply(asked, turned[at // LANES], scores[:, at : at + LANES])
            for row in range(rows):
                totals[row] = _odds(scores, row, seen - rows + row + 1, size**-0.5)
            for at in range(0, size, LANES):
                multiply(scores, own[at // LANES, :seen], sums[:tiled, at : at + LANES])
            for row in range(rows):
                for at in range(0, size, LANES):
                    store(mixed[prompt, head], first + row, at, load(sums, row, at) / totals[row])


def attended(queries: Array, keys: Array, values: Array) -> Array:
    """The values as the weights mix them. In f32 no weights are held."""
    batch, heads, count, size = queries.shape
    if queries.dtype != np.float32 or size % LANES or count < TILE:
        return attention_weights(queries, keys) @ values
    mixed = np.empty((batch, count, heads, size), np.float32).swapaxes(1, 2)
    _mix(queries, keys, values, mixed)
    return mixed
