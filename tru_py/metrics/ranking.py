"""Ranks, MRR and AUC, with bootstrap intervals. Ties take their mean rank, and a NaN is an error."""

from dataclasses import dataclass

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.errors import TruError
from tru_py.core.threads import kernel

RESAMPLES, _GROUPS = 1000, 1000


@dataclass(frozen=True)
class Estimate:
    """A figure with its 95% bootstrap interval."""

    value: float
    low: float
    high: float


def _checked(scores: Array) -> Array:
    if np.isnan(scores).any():
        raise TruError("a score is NaN, so nothing can be ranked")
    return scores


@kernel
def _count_above(scores: Array, rows: Array, owns: Array, ranks: Array) -> None:
    for at in range(len(ranks)):
        row, own = scores[rows[at]], owns[at]
        above = below = level = np.int32(0)  # twice as many of these fit a vector register
        for column in range(len(row)):
            above = np.int32(above + (row[column] > own))
            below = np.int32(below + (row[column] < own))
            level = np.int32(level + (row[column] == own))
        ranks[at] = above + (level + 1) / 2 if above + below + level == len(row) else np.nan


def mean_ranks(scores: Array, answers: Array, rows: Array | None = None) -> Array:
    """The rank, from 1, of each answer within its row of `scores`: (rows, candidates).

    Answer i belongs to row i, or to `rows[i]`. Score a column -inf to remove it from the candidates.
    """
    answers = np.asarray(answers, np.int64)
    rows = np.arange(len(answers)) if rows is None else np.asarray(rows, np.int64)
    scores = np.require(scores, np.result_type(scores, np.float32), ["C", "W"])
    _count_above(scores, rows, scores[rows, answers], ranks := np.empty(len(answers)))
    return _checked(ranks)


def mrr(ranks: Array) -> float:
    return float(np.mean(1 / ranks))


def shares_below(scores: Array, others: Array) -> Array:
    """For each score, from the lowest, the share of `others` that it beats. A tie counts half."""
    scores, ordered = np.sort(_checked(scores)), np.sort(_checked(others))
    below = np.searchsorted(ordered, scores, "left") + np.searchsorted(ordered, scores, "right")
    return below / (2 * len(ordered))


def auc(positives: Array, negatives: Array) -> float:
    return float(np.mean(shares_below(positives, negatives)))


def _resampled_means(values: Array, rng: np.random.Generator, run: int = 1) -> Array:
    """Runs of values are drawn together. Many values are first summed in random groups, which is as good."""
    groups = np.arange(len(values)) // run
    if groups[-1] >= _GROUPS:
        groups = (rng.permutation(groups[-1] + 1) % _GROUPS)[groups]
    sums, sizes = np.bincount(groups, values), np.bincount(groups)
    drawn = rng.integers(len(sums), size=(RESAMPLES, len(sums)))
    return sums[drawn].sum(axis=1) / sizes[drawn].sum(axis=1)


def _estimate(value: float, draws: Array) -> Estimate:
    low, high = np.quantile(draws, [0.025, 0.975])
    return Estimate(value, float(low), float(high))


def bootstrap(values: Array, run: int = 1) -> Estimate:
    """The mean of `values`, of which each `run` in a row may be alike."""
    return _estimate(float(np.mean(values)), _resampled_means(values, np.random.default_rng(0), run))


def bootstrap_auc(positives: Array, negatives: Array) -> Estimate:
    """Both sides are resampled. Their effects are added, which is exact to first order and needs no sort."""
    rng, value = np.random.default_rng(0), auc(positives, negatives)
    wins = _resampled_means(shares_below(positives, negatives), rng)
    losses = _resampled_means(1 - shares_below(negatives, positives), rng)
    return _estimate(value, np.clip(wins + losses - value, 0, 1))
