"""Fitting the weights of a few features by a sampled softmax.

The loss is convex, so Newton's method settles in a few steps. Each row's sum over all tokens is estimated
from a sample, in which a candidate counts for the inverse of its probability of being drawn.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from tru_py.core.aliases import Array
from tru_py.core.threads import each, pieces

NEWTON_STEPS = 20  # at most; a fit settles in about six
# The parts of a step that are tried in turn. Among a million candidates, the first is far too long.
STEP_PARTS = 0.5 ** np.array([*range(12), 14, 16, 18, 20, 24])
SETTLED = 1e-4  # a step that gains a smaller share of the loss is the last


@dataclass(frozen=True, eq=False)
class SampledBatch:
    """The candidates of some predictions, sorted by row. Every row has at least one."""

    features: Array  # (candidates, features)
    rows: Array  # (candidates,): the prediction that it belongs to
    labels: Array  # how often it was the answer
    log_weights: Array  # the log of the number of tokens that it represents


def joined(batches: Sequence[SampledBatch]) -> SampledBatch:
    firsts = np.cumsum([0, *(batch.rows[-1] + 1 for batch in batches)])
    parts = [
        (b.features, b.rows + at, b.labels, b.log_weights) for b, at in zip(batches, firsts, strict=False)
    ]
    return SampledBatch(*map(np.concatenate, zip(*parts, strict=True)))


def softmax_rows(scores: Array) -> Array:
    """Turn scores into probabilities in place, and return each row's log-normaliser."""
    top = scores.max(axis=1, keepdims=True)
    scores -= top
    np.exp(np.maximum(scores, -60, out=scores), out=scores)  # subnormal numbers would be slow
    totals = scores.sum(axis=1, keepdims=True)
    scores /= totals
    return (top + np.log(totals))[:, 0]


def _probabilities(batch: SampledBatch, weights: Array) -> tuple[float, Array]:
    """The batch's loss, and each candidate's share of its row's probability."""
    scores = batch.features @ weights.astype(np.float32)
    firsts = np.flatnonzero(np.diff(batch.rows, prepend=-1))
    logs = scores + batch.log_weights
    peaks = np.maximum.reduceat(logs, firsts)[batch.rows]
    masses = np.exp(np.maximum(logs - peaks, -30))
    totals = np.add.reduceat(masses, firsts)[batch.rows]
    return float(batch.labels @ (np.log(totals) + peaks - scores)), masses / totals


def _derivatives(batch: SampledBatch, probabilities: Array) -> tuple[Array, Array]:
    labels = np.bincount(batch.rows, batch.labels)
    expected = (labels[batch.rows] * probabilities).astype(np.float32)
    starts = np.searchsorted(batch.rows, np.arange(len(labels) + 1))
    means = (
        csr_array((probabilities.astype(np.float32), np.arange(len(probabilities)), starts)) @ batch.features
    )
    hessian = -(means.T * labels) @ means
    for piece in pieces(len(probabilities), 2048):
        scaled = batch.features[piece] * np.sqrt(expected[piece, None])
        hessian += scaled.T @ scaled
    return (expected - batch.labels).astype(np.float32) @ batch.features, hessian


def fit_softmax(
    batches: Sequence[SampledBatch],
    shares: Array,
    weights: Array,
    anchor: Array,
    ridge: Array | float,
    floors: Array | float = -np.inf,
) -> Array:
    """From `weights`, minimise the batches' losses, weighed by `shares`, and an L2 penalty about `anchor`."""

    def measure(weights: Array) -> tuple[float, Sequence[Array]]:
        losses, probabilities = zip(*each(lambda batch: _probabilities(batch, weights), batches), strict=True)
        return shares @ losses + np.sum(ridge / 2 * (weights - anchor) ** 2), probabilities

    loss, probabilities = measure(weights)
    for _ in range(NEWTON_STEPS):
        gradients, hessians = zip(
            *each(lambda pair: _derivatives(*pair), zip(batches, probabilities, strict=True)), strict=True
        )
        gradient = shares @ gradients + ridge * (weights - anchor)
        hessian = np.tensordot(shares, hessians, 1) + ridge * np.eye(len(weights))
        free, step = (weights > floors) | (gradient < 0), np.zeros(len(weights))
        step[free] = np.linalg.solve(hessian[np.ix_(free, free)], gradient[free])
        for part in STEP_PARTS:
            stepped = np.maximum(weights - part * step, floors)
            if (tried := measure(stepped))[0] < loss:
                break
        else:
            break  # no step lowers the loss, so the weights stay
        gained, weights, (loss, probabilities) = loss - tried[0], stepped, tried
        if gained < SETTLED * loss and part > 2**-12:
            break
    return weights
