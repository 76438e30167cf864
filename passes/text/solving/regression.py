"""The regression: what earlier tokens add to a state's prediction, as a table of rows for each context head.

A position's prediction is a sum of rows, and its logits are that sum times the output table O. So this is a
factorisation like the spine's, convex in either side, but under the softmax itself. From the spine's factors,
one pass of row-wise Adagrad over a sampled softmax settles both sides.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.lockstep import in_lockstep
from tru_py.core.panels import aligned_array
from tru_py.core.threads import THREADS, each
from tru_py.passes.common.contexts import Contexts
from tru_py.passes.common.dense import turn
from tru_py.passes.common.least_squares import Factors
from tru_py.passes.text.counting.opening import Opening
from tru_py.passes.text.counting.stream import repeats
from tru_py.passes.text.solving import kernels
from tru_py.passes.text.solving.kernels import BY_WINDOW, LEAD, NEGATIVES, PIECE, RUN, SIZE, SPAN
from tru_py.passes.text.solving.spine import covariance
from tru_py.passes.text.solving.tuning import Tuning

BATCH = 8  # pieces between steps
REPEAT_WEIGHT = 0.5  # of a token that repeats a recent trigram, since induction predicts it
NEGATIVE_POWER = 0.7  # negatives are drawn by this power of their count
FIRST_SQUARE = 3.0  # Adagrad's starting sum, which keeps a row that is used once from leaping


@dataclass(frozen=True)
class ContextTable:
    """A row for each token. The rows from `offset` back are summed, with weights that fall by `keep`."""

    offset: int
    keep: float  # 0 reads the one token at `offset`
    rate: float  # Adagrad's


@dataclass(frozen=True, eq=False)
class Regression:
    tables: Array  # (tables, tokens, rank)
    predictions: Array  # (states, rank)
    outputs: Array  # O: (tokens, rank)


def _basis(outputs: Array, prior: Array) -> Array:
    """A basis in which O is uncorrelated and half whitened under the prior, with a total variance of 1."""
    variances, directions = np.linalg.eigh(covariance(outputs, prior))
    spreads = np.sqrt(variances)
    return (directions / np.sqrt(spreads * spreads.sum())).astype(np.float32)


def _text(ids: Array, opening: Opening, contexts: Contexts) -> kernels.Text:
    ids = np.concatenate([np.full(LEAD, ids[0]), ids])
    states, repeated = each(lambda mark: mark(ids), (contexts.match, repeats))
    weights = np.where(repeated, np.float32(REPEAT_WEIGHT), np.float32(1))
    return kernels.Text(ids, states, weights, opening.start, opening.token, opening.restart_every)


def _first_squares(uses: Array) -> Array:
    """A row that a batch uses many times gets a summed gradient, so its first steps must be shorter."""
    return FIRST_SQUARE + (uses / uses.sum() * BATCH * SIZE / 2) ** 2


def _tables(
    text: kernels.Text,
    prior: Array,
    odds: Array,
    kinds: Sequence[ContextTable],
    start: Factors,
    tuning: Tuning,
) -> kernels.Tables:
    (tokens, rank), states = start.outputs.shape, len(start.states)
    firsts = states + tokens * np.arange(len(kinds) + 1)
    rows = aligned_array(firsts[-1] + tokens, rank)
    rows[:states], rows[firsts[-1] :] = start.states, start.outputs
    _change_basis(rows, firsts[-1], _basis(start.outputs, prior))
    by_state, by_token = (
        _first_squares(np.bincount(ids, minlength=n))
        for ids, n in ((text.states, states), (text.ids, tokens))
    )
    # An output's gradient is a prediction, so it has that size.
    size = np.mean(np.sum(rows[text.states[:: 1 + len(text.states) // 4096]] ** 2, axis=1)) + 1e-6
    rates = [tuning.state_rate, *(kind.rate for kind in kinds), tuning.output_rate]
    return kernels.Tables(
        rows,
        firsts,
        np.array([kind.offset for kind in kinds], np.int64),
        np.array([kind.keep for kind in kinds], np.float32),
        np.log([prior / (NEGATIVES * odds), prior]).astype(np.float32),
        np.repeat(rates, np.diff([0, *firsts, len(rows)])).astype(np.float32),
        np.concatenate([by_state, *[by_token] * len(kinds), size * by_token], dtype=np.float32),
        np.full(len(rows), -1, np.int32),
    )


def _change_basis(rows: Array, outputs: int, basis: Array) -> None:
    """The same logits, with O·basis for the O that begins at the row `outputs`."""
    turn(rows[:outputs], np.linalg.inv(basis).T)
    turn(rows[outputs:], basis)


def _batch(kinds: Sequence[ContextTable], rank: int) -> kernels.Batch:
    """Every batch has the same entries: of states, targets and negatives, and then of each table."""
    origins, count = [np.arange(BY_WINDOW)], BY_WINDOW
    for kind in kinds:
        origins.append(count + np.arange(PIECE * SPAN) if kind.keep else np.arange(SIZE))
        count += PIECE * SPAN * bool(kind.keep)
    entries = (np.concatenate(origins) + count * np.arange(BATCH)[:, None]).astype(np.int32).ravel()
    rows, factors = np.empty_like(entries), np.ones(len(entries), np.float32)
    return kernels.Batch(aligned_array(BATCH * count, rank), rows, entries, factors, len(entries) // BATCH)


def _scratch(batch: kernels.Batch) -> kernels.Scratch:
    rank = batch.gradients.shape[1]
    floats = (
        aligned_array(*shape)
        for shape in ([SIZE], (NEGATIVES, rank), (rank, NEGATIVES), (SIZE, NEGATIVES), [NEGATIVES])
    )
    return kernels.Scratch._make(
        [np.empty((PIECE, SPAN), np.int32), *floats, np.empty((2, len(batch.rows) + 1), np.int32)]
    )


def regress(
    ids: Array,
    opening: Opening,
    contexts: Contexts,
    prior: Array,
    kinds: Sequence[ContextTable],
    start: Factors,
    tuning: Tuning,
) -> Regression:
    """Improve `start` by one pass over `ids`."""
    rng, (tokens, rank), text = np.random.default_rng(0), start.outputs.shape, _text(ids, opening, contexts)
    runs = rng.permutation((len(ids) - 1) // RUN) * RUN
    runs = runs[: len(runs) // PIECE * PIECE].reshape(-1, PIECE)
    odds = (np.bincount(ids, minlength=tokens) + 1.0) ** NEGATIVE_POWER
    odds /= odds.sum()
    negatives = np.cumsum(odds)[:-1].searchsorted(rng.random((len(runs), NEGATIVES))).astype(np.int32)
    tables, batch = _tables(text, prior, odds, kinds, start, tuning), _batch(kinds, rank)
    threads = min(THREADS, BATCH)
    phases = np.repeat([0, BATCH], [BATCH, threads])
    workers = [
        partial(kernels.advance, text, tables, runs, negatives, batch, _scratch(batch), phases)
        for _ in range(threads)
    ]
    in_lockstep(workers, len(phases) * -(-len(runs) // BATCH))
    _change_basis(tables.rows, tables.firsts[-1], np.linalg.inv(_basis(start.outputs, prior)))
    predictions, by_token = np.split(tables.rows, tables.firsts[:1])
    return Regression(by_token.reshape(-1, tokens, rank)[:-1], predictions, by_token[-tokens:])
