"""Attention: what earlier tokens add to a state's prediction, as one table of rows for each context head.

A position's prediction is a sum of rows, and its logits are that sum times the output table O. So this is a
factorisation like the spine's, convex in either side, but under the softmax itself. From the spine's factors,
one pass of row-wise Adagrad over a sampled softmax settles both sides.
"""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from operator import call

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tru_py.core.aliases import Array
from tru_py.core.threads import THREADS, pieces, product
from tru_py.passes.common.contexts import Contexts
from tru_py.passes.sequence.opening import Opening
from tru_py.passes.sequence.softmax_kernels import LEAD, NEGATIVES, PIECE, RUN, gradients, step
from tru_py.passes.sequence.spine import covariance
from tru_py.passes.sequence.stream import REPEAT_SHARE, repeats
from tru_py.passes.sequence.tuning import Tuning

BATCH = 16  # pieces between steps
NEGATIVE_POWER = 0.85  # negatives are drawn by this power of their count
FIRST_SQUARE = 15.0  # Adagrad's starting sum, which keeps a row that is used once from leaping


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

    def in_basis(self, basis: Array) -> "Regression":
        """The same logits, with O·basis for O."""
        dual, rank = np.linalg.inv(basis).T, len(basis)
        tables = product(self.tables.reshape(-1, rank), dual).reshape(self.tables.shape)
        return Regression(tables, product(self.predictions, dual), product(self.outputs, basis))


def _basis(outputs: Array, prior: Array) -> Array:
    """A basis in which O is uncorrelated and half whitened under the prior, with a total variance of 1."""
    variances, directions = np.linalg.eigh(covariance(outputs, prior))
    spreads = np.sqrt(variances)
    return (directions / np.sqrt(spreads * spreads.sum())).astype(np.float32)


def _adagrad(rows: Array, uses: Array, size: float = 1.0) -> tuple[Array, ...]:
    """The last arguments of `step`, for rows whose gradient has about this squared `size` at one use.

    A row that a batch uses many times gets a summed gradient, so its first steps must be shorter.
    """
    shares, positions = np.bincount(uses, minlength=len(rows)) / len(uses), BATCH * PIECE * RUN
    squares = (size * (FIRST_SQUARE + (shares * positions / 2) ** 2)).astype(np.float32)
    return (
        rows,
        squares,
        np.full(len(rows), -1, np.int32),
        np.empty((2 * positions, rows.shape[1]), np.float32),
    )


def regress(
    ids: Array,
    opening: Opening,
    contexts: Contexts,
    prior: Array,
    kinds: Mapping[str, ContextTable],
    start: Regression,
    tuning: Tuning,
) -> Regression:
    """Improve `start` by one pass over `ids`."""
    rng, (tokens, rank), size = np.random.default_rng(0), start.outputs.shape, PIECE * RUN
    ids = np.concatenate([np.full(LEAD, ids[0]), ids])
    firsts = rng.permutation((len(ids) - LEAD - 1) // RUN) * RUN
    firsts = firsts[: len(firsts) // PIECE * PIECE].reshape(-1, PIECE)
    if not len(firsts):
        return start
    states, basis = contexts.match(ids), _basis(start.outputs, prior)
    solved, odds = start.in_basis(basis), (np.bincount(ids, minlength=tokens) + 1.0) ** NEGATIVE_POWER
    odds /= odds.sum()
    negatives = np.cumsum(odds)[:-1].searchsorted(rng.random((len(firsts), NEGATIVES))).astype(np.int32)
    weights = np.where(repeats(ids), np.float32(REPEAT_SHARE), np.float32(1))
    views = [
        sliding_window_view(values, RUN) for values in (states[LEAD:], ids[LEAD + 1 :], weights[LEAD + 1 :])
    ]
    model = (
        opening.start,
        np.array([kind.offset for kind in kinds.values()], np.int64),
        np.array([kind.keep for kind in kinds.values()]),
        *vars(solved).values(),
        np.log([prior / (NEGATIVES * odds), prior]).astype(np.float32),
    )
    by_table = [_adagrad(table, ids) for table in solved.tables]
    square = np.mean(np.sum(solved.predictions[states[:: 1 + len(states) // 4096]] ** 2, axis=1)) + 1e-6
    by_state, by_output = (
        _adagrad(solved.predictions, states),
        _adagrad(solved.outputs, ids, square),
    )
    found = np.empty((BATCH, size, rank), np.float32), np.empty((BATCH, size + NEGATIVES, rank), np.float32)
    with ThreadPoolExecutor(THREADS) as pool:
        for batch in pieces(len(firsts), BATCH):
            runs = sliding_window_view(ids, LEAD + RUN)[firsts[batch]]
            runs[:, :: opening.restart_every] = opening.restarted(runs[:, :: opening.restart_every])
            own_states, targets, own_weights = (view[firsts[batch]].reshape(-1, size) for view in views)
            data = runs, own_states, np.hstack([targets, negatives[batch]]), own_weights, *found
            parts = pieces(len(runs), -(-BATCH // THREADS))
            list(pool.map(call, [partial(gradients, *(array[at] for array in data), *model) for at in parts]))
            of_sums, of_outputs = (array.reshape(-1, rank) for array in found)
            steps = [
                partial(
                    step, runs.reshape(-1, LEAD + RUN), opening.start, *vars(kind).values(), of_sums, *own
                )
                for kind, own in zip(kinds.values(), by_table, strict=True)
            ]
            steps.append(
                partial(step, own_states.reshape(-1, RUN), -1, 0, 0.0, tuning.state_rate, of_sums, *by_state)
            )
            steps.append(
                partial(
                    step, data[2].reshape(-1, RUN), -1, 0, 0.0, tuning.output_rate, of_outputs, *by_output
                )
            )
            list(pool.map(call, steps[::-1]))
    return solved.in_basis(np.linalg.inv(basis))
