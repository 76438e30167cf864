"""The inner loops of the regression: a sampled softmax's gradients, and Adagrad's steps.

Every table is a run of rows of one matrix. An entry is one use of a row in a batch.
"""

from typing import NamedTuple

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.lockstep import finish_task, take_task
from tru_py.core.simd import (
    LANES,
    add_row,
    dot,
    exp,
    fetch_row,
    fma,
    load,
    multiply,
    set_row,
    splat,
    store,
    total,
)
from tru_py.core.threads import kernel, subkernel

RUN = 32  # neighbouring positions, which share a window's sum
LEAD = 24  # tokens before a run that its window reads
PIECE = 8  # runs that share their negatives
NEGATIVES = 128  # twice as many lower perplexity by 0.5%, and take half as long again
SIZE, SPAN = PIECE * RUN, LEAD + RUN
# A piece's gradients: by each prediction, the predictions themselves, by each negative, then by each window.
_PREDICTIONS, _BY_NEGATIVE, BY_WINDOW = SIZE, 2 * SIZE, 2 * SIZE + NEGATIVES
_AHEAD = 6  # rows that are fetched before they are used


class Text(NamedTuple):
    ids: Array  # (positions,), after LEAD tokens of padding
    states: Array
    weights: Array  # of each position as a target
    start: int  # the start token, which takes the place of `stand_in` in one run of `restart_every`
    stand_in: int
    restart_every: int


class Tables(NamedTuple):
    rows: Array  # (states + tables · tokens + tokens, rank): the states', each context table's, the outputs
    firsts: Array  # (tables + 1,): where each context table begins, and then the outputs
    offsets: Array  # (tables,)
    keeps: Array
    biases: Array  # (2, tokens): each token's log prior as a negative, then as a target
    rates: Array  # (rows,) of Adagrad
    squares: Array
    latest: Array  # each row's last entry while a step gathers them, and otherwise -1


class Batch(NamedTuple):
    """Piece after piece. An entry adds factor · gradients[origin] to the gradient of its row."""

    gradients: Array  # (pieces · a piece's gradients, rank)
    rows: Array  # (pieces · entries,)
    origins: Array
    factors: Array
    entries: int  # of each piece


class Scratch(NamedTuple):
    """A worker's own."""

    runs: Array  # (PIECE, SPAN) ids
    weights: Array  # (SIZE,)
    negatives: Array  # (NEGATIVES, rank)
    turned: Array  # (rank, NEGATIVES)
    shares: Array  # (SIZE, NEGATIVES)
    shifts: Array  # (NEGATIVES,)
    chains: Array  # (2, a batch's entries + 1)


@subkernel
def _read_runs(text: Text, firsts: Array, runs: Array) -> None:
    for run in range(PIECE):
        restarts = text.start >= 0 and run % text.restart_every == 0
        for at in range(SPAN):
            token = text.ids[firsts[run] + at]
            runs[run, at] = text.start if restarts and token == text.stand_in else token


@subkernel
def _add_offset(
    runs: Array, start: int, offset: int, first: int, table: Array, sums: Array, used: Array
) -> None:
    """Add the row of the token `offset` back. Looking back stops at a start token."""
    for at in range(SIZE):
        run, place = at // RUN, LEAD + at % RUN
        token = runs[run, place - offset]
        for back in range(offset):
            token = start if runs[run, place - back] == start else token
        used[at] = first + token
    for at in range(SIZE):
        fetch_row(table, used[min(at + _AHEAD, SIZE - 1)])
        add_row(sums, at, 1, table, used[at])


@subkernel
def _add_window(
    runs: Array, start: int, keep: float, first: int, table: Array, sums: Array, used: Array
) -> None:
    """Add the rows so far, each `keep` times the next. A start token empties the window."""
    for run in range(PIECE):
        for at in range(SPAN):
            used[run * SPAN + at] = first + runs[run, at]
            fetch_row(table, first + runs[run, at])
        for column in range(0, table.shape[1], LANES):
            window = splat(0)
            for at in range(SPAN):
                window = fma(
                    window, keep * (runs[run, at] != start), load(table, first + runs[run, at], column)
                )
                if at >= LEAD:
                    store(
                        sums,
                        run * RUN + at - LEAD,
                        column,
                        load(sums, run * RUN + at - LEAD, column) + window,
                    )


@subkernel
def _by_window(runs: Array, start: int, keep: float, by_prediction: Array, found: Array) -> None:
    for run in range(PIECE):
        for column in range(0, found.shape[1], LANES):
            window = splat(0)
            for at in range(SPAN - 1, -1, -1):
                if at >= LEAD:
                    window = window + load(by_prediction, run * RUN + at - LEAD, column)
                store(found, run * SPAN + at, column, window)
                window = window * (keep * (runs[run, at] != start))


@subkernel
def _softmax(tables: Tables, scored: Array, found: Array, errors: Array, scratch: Scratch) -> None:
    """The gradients by each prediction and by each negative. `scored` is the targets, then the negatives."""
    rank, outputs, first = found.shape[1], tables.rows, tables.firsts[-1]
    _, weights, negatives, turned, shares, shifts, _ = scratch
    sums, drawn = found[_PREDICTIONS:_BY_NEGATIVE], scored[SIZE:]
    for at in range(NEGATIVES):
        fetch_row(outputs, drawn[min(at + _AHEAD, NEGATIVES - 1)])
        set_row(negatives, at, 1, outputs, drawn[at])
        shifts[at] = tables.biases[0, drawn[at] - first]
    for column in range(rank):
        for at in range(NEGATIVES):
            turned[column, at] = negatives[at, column]
    multiply(sums, turned, shares)
    for at in range(SIZE):
        fetch_row(outputs, scored[min(at + _AHEAD, SIZE - 1)])
        logit, masses = tables.biases[1, scored[at] - first] + dot(sums, at, outputs, scored[at]), splat(0)
        for column in range(NEGATIVES):
            shares[at, column] += shifts[column] if drawn[column] != scored[at] else np.float32(-1e4)
        for column in range(0, NEGATIVES, LANES):
            odds = exp(load(shares, at, column) - logit) + 1e-20  # a subnormal product would be slow
            store(shares, at, column, odds)
            masses = masses + odds
        factor = weights[at] / (1 + total(masses))
        set_row(shares, at, factor, shares, at)
        errors[at] = factor - weights[at]
    multiply(shares, negatives, found[:SIZE])
    multiply(shares.T, sums, found[_BY_NEGATIVE:BY_WINDOW])
    for at in range(SIZE):
        add_row(found, at, errors[at], outputs, scored[at])


@subkernel
def _gradients(
    text: Text, tables: Tables, firsts: Array, drawn: Array, batch: Batch, piece: int, scratch: Scratch
) -> None:
    """Fill in a piece of a batch, from each run's first position and the negatives."""
    runs, weights = scratch.runs, scratch.weights
    found, used = (
        batch.gradients[batch.origins[piece * batch.entries] :],
        batch.rows[piece * batch.entries :],
    )
    sums = found[_PREDICTIONS:_BY_NEGATIVE]
    _read_runs(text, firsts, runs)
    for at in range(SIZE):
        position = firsts[at // RUN] + LEAD + at % RUN
        used[at], weights[at] = text.states[position], text.weights[position + 1]
        used[SIZE + at] = tables.firsts[-1] + text.ids[position + 1]
    for at in range(NEGATIVES):
        used[_BY_NEGATIVE + at] = tables.firsts[-1] + drawn[at]
    for at in range(SIZE):
        fetch_row(tables.rows, used[min(at + _AHEAD, SIZE - 1)])
        set_row(sums, at, 1, tables.rows, used[at])
    entry = BY_WINDOW
    for table, keep in enumerate(tables.keeps):
        if keep:
            _add_window(runs, text.start, keep, tables.firsts[table], tables.rows, sums, used[entry:])
        else:
            _add_offset(
                runs,
                text.start,
                tables.offsets[table],
                tables.firsts[table],
                tables.rows,
                sums,
                used[entry:],
            )
        entry += PIECE * SPAN if keep else SIZE
    _softmax(tables, used[SIZE:BY_WINDOW], found, batch.factors[piece * batch.entries + SIZE :], scratch)
    first = BY_WINDOW
    for keep in tables.keeps:
        if keep:
            _by_window(runs, text.start, keep, found, found[first:])
            first += PIECE * SPAN


@subkernel
def _step(tables: Tables, batch: Batch, pieces: int, share: int, shares: int, scratch: Scratch) -> None:
    """One Adagrad step on this share of the rows, whose entries are summed in the same order in any share."""
    latest, summed, earlier, met, count = (
        tables.latest,
        scratch.negatives,
        scratch.chains[0],
        scratch.chains[1],
        0,
    )
    found, rows, origins, factors, _ = batch
    for entry in range(pieces * batch.entries):
        row = rows[entry]
        if np.uint32(row >> 4) % np.uint32(shares) == share:  # neighbouring squares share a cache line
            met[count] = row
            count += latest[row] < 0
            earlier[entry], latest[row] = latest[row], entry
    for at in range(count):
        row, coming = met[at], met[min(at + _AHEAD, count - 1)]
        fetch_row(tables.rows, coming)
        fetch_row(found, origins[latest[coming]])
        link = latest[row]
        set_row(summed, 0, factors[link], found, origins[link])
        link, latest[row] = earlier[link], -1
        while link >= 0:
            fetch_row(found, origins[max(earlier[link], 0)])
            add_row(summed, 0, factors[link], found, origins[link])
            link = earlier[link]
        tables.squares[row] += dot(summed, 0, summed, 0)
        add_row(tables.rows, row, -tables.rates[row] / np.sqrt(tables.squares[row]), summed, 0)


@kernel
def advance(
    text: Text,
    tables: Tables,
    runs: Array,
    drawn: Array,
    batch: Batch,
    scratch: Scratch,
    phases: Array,
    progress: Array,
    stop: int,
) -> None:
    """A batch is a round of two phases: the gradients of each piece, and then each share of the step."""
    size = len(batch.rows) // batch.entries
    while True:
        task = take_task(progress, stop, phases)
        if task < 0:
            return
        first, place = task // len(phases) * size, task % len(phases)
        if place >= size:
            _step(tables, batch, min(size, len(runs) - first), place - size, len(phases) - size, scratch)
        elif first + place < len(runs):
            _gradients(text, tables, runs[first + place], drawn[first + place], batch, place, scratch)
        finish_task(progress)
