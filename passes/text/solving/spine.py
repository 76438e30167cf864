"""Spine: R ≈ E·Oᵀ, by alternating least squares from a truncated SVD."""

from typing import Any

import numpy as np

from tru_py.core.aliases import Array
from tru_py.passes.common.dense import weighted_gram
from tru_py.passes.common.kneser_ney import KneserNey
from tru_py.passes.common.least_squares import Factors, Side, alternate, sides_of
from tru_py.passes.common.sparse import rows_of, scaled, with_cells
from tru_py.passes.common.svd import spine_figures, truncated_svd

AMPLE_CELLS = 50_000  # a smaller matrix is fitted almost exactly, so its ridges shrink with it
UNSEEN = 0.12  # an unseen cell weighs this share of the count that the prior expects there


def covariance(outputs: Array, probabilities: Array) -> Array:
    """Of O over the tokens, kept positive definite. hᵀ·this·h is the variance of h's logits."""
    spread = weighted_gram(outputs - probabilities @ outputs, probabilities)
    return spread + (1e-3 * np.diag(spread).mean() + 1e-9) * np.eye(len(spread))


def _sides(mixed: KneserNey, ridge: float) -> tuple[Side, Side]:
    ratios, states = mixed.ratios, rows_of(mixed.ratios)
    expected = UNSEEN * mixed.totals * mixed.backoffs
    unseen = expected[states] * mixed.prior[ratios.indices]
    seen = np.maximum(mixed.totals[states] * mixed.discounted.data / ratios.data, 1.01 * unseen)
    ridge *= min(max(ratios.nnz / AMPLE_CELLS, 0.1), 1)
    by_state = ridge * ((mixed.totals + 1) / 10) ** 0.4
    by_token = ridge * ((mixed.prior * mixed.totals[: len(mixed.prior)].sum() + 1) / 10) ** 0.5
    weights = with_cells(ratios, seen - unseen)
    return sides_of(weights, seen * ratios.data, (expected, mixed.prior), (by_state, by_token))


def first_factors(mixed: KneserNey, rank: int) -> tuple[Factors, dict[str, Any]]:
    """A start from the SVD of R with rows scaled by (n + 1)^¼ and columns by q^¼, and that SVD's figures."""
    by_row, by_column = (mixed.totals + 1) ** 0.25, mixed.prior**0.25
    evened = scaled(mixed.ratios, by_row, by_column)
    spine = truncated_svd(evened, rank, iterations=1)
    states, outputs = spine.sources() / by_row[:, None], spine.targets() / by_column[:, None]
    lengths = [np.sqrt(np.einsum("ij,ij->j", side, side)) + 1e-20 for side in (states, outputs)]
    balance = np.sqrt(lengths[0] / lengths[1])
    return Factors(states / balance, outputs * balance), spine_figures(evened, spine)


def refine(mixed: KneserNey, factors: Factors, sweeps: int, ridge: float) -> Factors:
    """Alternate between the two sides, ending on the states."""
    return alternate(_sides(mixed, ridge), factors, sweeps)
