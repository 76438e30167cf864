"""The inner loops of the attention pass: a sampled softmax's gradients, and Adagrad's steps."""

from typing import Any

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.threads import kernel

RUN = 32  # neighbouring positions, which share a window's sum
LEAD = 24  # tokens before a run that its window reads
PIECE = 8  # runs that share their negatives
NEGATIVES = 128  # twice as many lower perplexity by 0.5%, and take half as long again


@kernel
def _exp(x: Any) -> Any:
    """(1 + x/256)^256: within 5% of exp(x) from -5 to 5, and far quicker, since it vectorises."""
    power = np.float32(1) + min(max(x, np.float32(-30)), np.float32(30)) * np.float32(1 / 256)
    for _ in range(8):
        power *= power
    return power


@kernel
def _source(runs: Array, run: int, at: int, offset: int, start: int) -> int:
    """The token `offset` back. Looking back stops at a start token."""
    for back in range(offset):
        if runs[run, at - back] == start:
            return start
    return runs[run, at - offset]


@kernel
def _add_rows(runs: Array, start: int, offset: int, keep: float, table: Array, sums: Array) -> None:
    window = np.zeros(table.shape[1], np.float32)
    for run in range(len(runs)):
        for at in range(offset if keep else LEAD, LEAD + RUN):
            source, into = _source(runs, run, at, offset, start), run * RUN + at - LEAD
            if not keep:
                for j in range(len(window)):
                    sums[into, j] += table[source, j]
                continue
            kept = np.float32(keep * (source != start and at > offset))
            for j in range(len(window)):
                window[j] = kept * window[j] + table[source, j]
            for j in range(len(window) * (at >= LEAD)):
                sums[into, j] += window[j]


@kernel
def gradients(
    runs: Array, states: Array, scored: Array, weights: Array, by_prediction: Array, by_output: Array,
    start: int, offsets: Array, keeps: Array, tables: Array, predictions: Array, outputs: Array,
    biases: Array,
) -> None:  # fmt: skip
    """Fill in the loss's gradients by each position's prediction, and by the output row of each `scored`.

    The first six arrays have a row for each piece. `runs` holds (PIECE, LEAD + RUN) ids, and `scored` each
    position's target, then the negatives. `biases` is each token's log prior as a negative, then as a target.
    """
    rank, size = outputs.shape[1], PIECE * RUN
    sums, negatives = np.empty((size, rank), np.float32), np.empty((NEGATIVES, rank), np.float32)
    shares, shifts = np.empty((size, NEGATIVES), np.float32), np.empty(NEGATIVES, np.float32)
    errors = np.empty(size, np.float32)
    for piece in range(len(runs)):
        targets, drawn, found = scored[piece, :size], scored[piece, size:], by_prediction[piece]
        for at in range(size):
            state = states[piece, at]
            for j in range(rank):
                sums[at, j] = predictions[state, j]
        for table in range(len(offsets)):
            _add_rows(runs[piece], start, offsets[table], keeps[table], tables[table], sums)
        for at in range(NEGATIVES):
            token = drawn[at]
            shifts[at] = biases[0, token]
            for j in range(rank):
                negatives[at, j] = outputs[token, j]
        np.dot(sums, negatives.T, shares)
        for at in range(size):
            target, total = targets[at], np.float32(1)
            logit = biases[1, target]
            for j in range(rank):
                logit += sums[at, j] * outputs[target, j]
            for j in range(NEGATIVES):
                shares[at, j] = _exp(shares[at, j] + shifts[j] - logit) * np.float32(drawn[j] != target)
                total += shares[at, j]
            factor = weights[piece, at] / total
            for j in range(NEGATIVES):
                shares[at, j] *= factor
            errors[at] = factor - weights[piece, at]
        np.dot(shares, negatives, found)
        own = by_output[piece]
        np.dot(shares.T, sums, own[size:])
        for at in range(size):
            target, error = targets[at], errors[at]
            for j in range(rank):
                found[at, j] += error * outputs[target, j]
            for j in range(rank):
                own[at, j] = error * sums[at, j]


@kernel
def step(
    runs: Array, start: int, offset: int, keep: float, rate: float, by_position: Array, table: Array,
    squares: Array, slots: Array, totals: Array,
) -> None:  # fmt: skip
    """One Adagrad step on the rows of a table that `runs` used, from gradients at their last RUN positions.

    `slots` is all -1, and is left so. `totals` is room for a row at each position.
    """
    rank, lead, used = table.shape[1], runs.shape[1] - RUN, 0
    rows, window = np.empty(runs.size, np.int32), np.zeros(rank, np.float32)
    for run in range(len(runs)):
        kept = np.float32(0)
        for at in range(lead + RUN - 1, (offset if keep else lead) - 1, -1):
            source, position = _source(runs, run, at, offset, start), run * RUN + max(at - lead, 0)
            if slots[source] < 0:
                slots[source], rows[used], used = used, source, used + 1
                for j in range(rank):
                    totals[used - 1, j] = 0
            slot, share = slots[source], np.float32(at >= lead)
            if not keep:
                for j in range(rank):
                    totals[slot, j] += by_position[position, j]
                continue
            for j in range(rank):
                window[j] = kept * window[j] + share * by_position[position, j]
            for j in range(rank):
                totals[slot, j] += window[j]
            kept = np.float32(keep * (source != start))
    for slot in range(used):
        row, square = rows[slot], np.float32(0)
        for j in range(rank):
            square += totals[slot, j] * totals[slot, j]
        squares[row] += square
        length, slots[row] = np.float32(rate / np.sqrt(squares[row])), -1
        for j in range(rank):
            table[row, j] -= length * totals[slot, j]
