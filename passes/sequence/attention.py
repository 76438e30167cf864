"""Attention: what earlier tokens add to a state's prediction, as one table of rows for each context head.

With the output table O fixed, the logits are linear in the tables, so this is a convex multinomial
regression. One pass of row-wise Adagrad over a sampled softmax comes close to its optimum.
"""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view as windows

from tru_py.core.aliases import Array
from tru_py.core.threads import THREADS, kernel, pieces, product
from tru_py.passes.common.contexts import Contexts
from tru_py.passes.sequence.opening import Opening
from tru_py.passes.sequence.spine import covariance

RUN = 32  # neighbouring positions, which share a window's sum
LEAD = 24  # tokens before a run that its window reads
PIECE = 8  # runs that share their negatives
BATCH = 8  # pieces between updates
NEGATIVES = 256
NEGATIVE_POWER = 0.85  # negatives are drawn by this power of their count
STATE_RATE = 1.2  # of Adagrad on the states, which start near their optimum
FIRST_SUM = 15.0  # Adagrad's starting sum, which keeps a row that is used once from leaping


@dataclass(frozen=True)
class Table:
    """A row for each token. The rows from `offset` back are summed, with weights that fall by `keep`."""

    offset: int
    keep: float  # 0 reads the one token at `offset`
    rate: float  # Adagrad's


@dataclass(frozen=True, eq=False)
class Regression:
    tables: Array  # (tables, tokens, rank)
    predictions: Array  # (states, rank)


@kernel
def _gradients(
    runs: Array, states: Array, targets: Array, negatives: Array, start: int, offsets: Array, keeps: Array,
    tables: Array, predictions: Array, outputs: Array, biases: Array, gradients: Array,
) -> None:  # fmt: skip
    """The loss's gradient by the prediction at each position of some pieces: (runs, RUN, rank).

    `runs` is (runs, LEAD + RUN) ids. `biases` is each token's log prior as a negative, then as a target.
    """
    rank = outputs.shape[1]
    sums, window = np.empty((PIECE * RUN, rank), np.float32), np.empty(rank, np.float32)
    for piece in range(len(negatives)):
        for run in range(PIECE):
            ids, into = runs[piece * PIECE + run], sums[run * RUN : (run + 1) * RUN]
            for at in range(RUN):
                row = predictions[states[piece * PIECE + run, at]]
                for j in range(rank):
                    into[at, j] = row[j]
            for table in range(len(offsets)):
                window[:] = 0
                for at in range(offsets[table] if keeps[table] else LEAD, LEAD + RUN):
                    source = _source(ids, at, offsets[table], start)
                    row, keep = tables[table, source], keeps[table] * np.float32(source != start)
                    for j in range(rank):
                        window[j] = keep * window[j] + row[j]
                    if at >= LEAD:
                        for j in range(rank):
                            into[at - LEAD, j] += window[j]
        drawn = negatives[piece]
        drawn_outputs, shifts = outputs[drawn], biases[0][drawn]
        shares, own = np.dot(sums, drawn_outputs.T), np.empty(PIECE * RUN, np.float32)
        for at in range(PIECE * RUN):
            target = targets[piece * PIECE + at // RUN, at % RUN]
            logit, scores, total = biases[1, target], shares[at], np.float32(1)
            for j in range(rank):
                logit += sums[at, j] * outputs[target, j]
            for j in range(NEGATIVES):
                scores[j] = _exp(scores[j] + shifts[j] - logit) * np.float32(drawn[j] != target)
                total += scores[j]
            for j in range(NEGATIVES):
                scores[j] /= total
            own[at] = 1 / total - 1
        found = np.dot(shares, drawn_outputs)
        for at in range(PIECE * RUN):
            run = piece * PIECE + at // RUN
            row, gradient = outputs[targets[run, at % RUN]], gradients[run, at % RUN]
            for j in range(rank):
                gradient[j] = found[at, j] + own[at] * row[j]


@kernel
def _exp(x: float) -> float:
    """(1 + x/256)^256: within 5% of exp(x) from -5 to 5, and far quicker, since it vectorises."""
    power = np.float32(1) + min(max(x, np.float32(-30)), np.float32(30)) * np.float32(1 / 256)
    for _ in range(8):
        power *= power
    return power


@kernel
def _source(ids: Array, at: int, offset: int, start: int) -> int:
    """The token `offset` back. Looking back stops at a start token."""
    for back in range(offset):
        if ids[at - back] == start:
            return start
    return ids[at - offset]


@kernel
def _step(
    runs: Array, lead: int, start: int, offset: int, keep: float, rate: float, gradients: Array,
    table: Array, squares: Array, slots: Array,
) -> None:  # fmt: skip
    """One Adagrad step on the rows of a table that a batch used. `slots` is all -1, and is left so."""
    rank, used, first = table.shape[1], 0, offset if keep else lead
    rows = np.empty(len(runs) * (lead + RUN - first), np.int32)
    totals, window = np.empty((len(rows), rank), np.float32), np.empty(rank, np.float32)
    for run in range(len(runs)):
        kept = np.float32(0)
        window[:] = 0
        for at in range(lead + RUN - 1, first - 1, -1):
            source = _source(runs[run], at, offset, start)
            gradient, scored = gradients[run, max(at - lead, 0)], np.float32(at >= lead)
            if slots[source] < 0:
                slots[source], rows[used], used = used, source, used + 1
                totals[used - 1] = 0
            total = totals[slots[source]]
            for j in range(rank):
                window[j] = kept * window[j] + scored * gradient[j]
                total[j] += window[j]
            kept = np.float32(keep * (source != start))
    for slot in range(used):
        total, row, square = totals[slot], table[rows[slot]], np.float32(0)
        for j in range(rank):
            square += total[j] * total[j]
        squares[rows[slot]] += square
        step, slots[rows[slot]] = np.float32(rate / np.sqrt(squares[rows[slot]])), -1
        for j in range(rank):
            row[j] -= step * total[j]


def _basis(outputs: Array, prior: Array) -> Array:
    """A basis in which O is uncorrelated and half whitened under the prior, with a total variance of 1."""
    variances, directions = np.linalg.eigh(covariance(outputs, prior))
    spreads = np.sqrt(variances)
    return (directions / np.sqrt(spreads * spreads.sum())).astype(np.float32)


def _first_squares(uses: Array, rows: int, earlier: int) -> Array:
    """A row that a batch uses many times gets a summed gradient, so its first steps must be shorter."""
    shares = np.bincount(uses, minlength=rows) / len(uses)
    return (FIRST_SUM + (shares * BATCH * PIECE * RUN) ** 2 + shares * earlier).astype(np.float32)


def regress(
    ids: Array,
    opening: Opening,
    contexts: Contexts,
    prior: Array,
    outputs: Array,
    kinds: Mapping[str, Table],
    start: Regression,
    earlier: int = 0,
) -> Regression:
    """Improve `start`, which has seen `earlier` positions, by one pass over `ids`."""
    rng, tokens, rank = np.random.default_rng(0), *outputs.shape
    ids = np.concatenate([np.full(LEAD, ids[0]), ids])
    firsts = rng.permutation((len(ids) - LEAD - 1) // RUN) * RUN
    firsts = firsts[: len(firsts) // PIECE * PIECE]
    if not len(firsts):
        return start
    states, basis = contexts.match(ids), _basis(outputs, prior)
    tables, predictions = (
        product(part.reshape(-1, rank), np.linalg.inv(basis).T).reshape(part.shape)
        for part in (start.tables, start.predictions)
    )
    outputs, odds = product(outputs, basis), (np.bincount(ids, minlength=tokens) + 1.0) ** NEGATIVE_POWER
    odds /= odds.sum()
    biases = np.log([prior / (NEGATIVES * odds), prior]).astype(np.float32)
    negatives = np.cumsum(odds)[:-1].searchsorted(rng.random((len(firsts) // PIECE, NEGATIVES)))
    offsets = np.array([kind.offset for kind in kinds.values()], np.int64)
    keeps = np.array([kind.keep for kind in kinds.values()], np.float32)
    squares = np.tile(_first_squares(ids, tokens, earlier), (len(kinds), 1))
    state_squares = _first_squares(states, len(contexts), earlier)
    slots = np.full((len(kinds) + 1, len(contexts)), -1, np.int32)
    views = windows(ids, LEAD + RUN), windows(states[LEAD:], RUN), windows(ids[LEAD + 1 :], RUN)
    with ThreadPoolExecutor(THREADS) as pool:
        for batch in pieces(len(negatives), BATCH):
            chosen = firsts[batch.start * PIECE : batch.stop * PIECE]
            runs, run_states, targets = (view[chosen] for view in views)
            runs[:: opening.restart_every] = opening.restarted(runs[:: opening.restart_every])
            gradients = np.empty((len(runs), RUN, rank), np.float32)
            drawn = negatives[batch]
            model = opening.start, offsets, keeps, tables, predictions, outputs, biases
            jobs = [
                partial(
                    _gradients, runs[own], run_states[own], targets[own], drawn[part], *model, gradients[own]
                )
                for part in pieces(batch.stop - batch.start, -(-BATCH // THREADS))
                for own in [slice(part.start * PIECE, part.stop * PIECE)]
            ]
            list(pool.map(lambda job: job(), jobs))
            jobs = [
                partial(_step, runs, LEAD, opening.start, kind.offset, kind.keep, kind.rate, gradients, *own)
                for kind, *own in zip(kinds.values(), tables, squares, slots, strict=False)
            ]
            own = predictions, state_squares, slots[-1]
            jobs.append(partial(_step, run_states, 0, -1, 0, 0.0, STATE_RATE, gradients, *own))
            list(pool.map(lambda job: job(), jobs[::-1]))
    return Regression(
        *(product(part.reshape(-1, rank), basis.T).reshape(part.shape) for part in (tables, predictions))
    )
