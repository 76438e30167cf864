"""Spine: log(1 + count / expected count) ≈ E·Oᵀ at a low rank, which reaches pairs that were never seen."""

import numpy as np
from scipy.sparse import csr_array

from tru_py.passes.common.sparse import rows_of, with_cells
from tru_py.passes.sequence.spine import OVERSHOOT, Factors, Side, solve_side

SMOOTHING = 2  # added to an item's total
UNSEEN = 0.25  # an unseen cell weighs this share of its expected count
RIDGE = 4.0  # on an item with the mean total; it grows with the total's root
SWEEPS, WARM_SWEEPS = 4, 1  # from noise, and from the factors of nearly the same counts


def _sides(counts: csr_array) -> tuple[Side, Side]:
    by_row, by_column = counts.sum(axis=1) + SMOOTHING, counts.sum(axis=0) + SMOOTHING
    prior = by_column / by_column.sum()
    expected = by_row[rows_of(counts)] * prior[counts.indices]
    lifts = np.log1p(counts.data / expected)
    seen = counts.data / lifts  # never below `expected`, so a seen cell outweighs an unseen one
    weights, targets = with_cells(counts, seen - UNSEEN * expected), with_cells(counts, counts.data)
    ridges = [RIDGE * np.sqrt(totals / totals.mean()) for totals in (by_row, by_column)]
    return (
        Side(weights, targets.data, UNSEEN * by_row, ridges[0]),
        Side(weights.T.tocsr(), targets.T.tocsr().data, prior, ridges[1]),
    )


def factorise(counts: csr_array, rank: int, near: Factors | None = None) -> Factors:
    sources, targets = _sides(counts)
    if near is None:
        outputs = np.random.default_rng(0).standard_normal((counts.shape[0], rank), np.float32) / rank**0.5
        states = np.zeros_like(outputs)
    else:
        states, outputs = near.states, near.outputs
    states = solve_side(sources, states, targets, outputs, 1.0)
    for left in range(SWEEPS if near is None else WARM_SWEEPS, 0, -1):
        stride = OVERSHOOT if left > 1 else 1.0
        outputs = solve_side(targets, outputs, sources, states, stride)
        states = solve_side(sources, states, targets, outputs, stride)
    return Factors(states, outputs)
