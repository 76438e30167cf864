"""Spine: log(1 + count / expected count) ≈ E·Oᵀ at a low rank, which reaches pairs that were never seen."""

import numpy as np
from scipy.sparse import csr_array

from tru_py.passes.common.least_squares import Factors, Side, alternate, sides_of
from tru_py.passes.common.sparse import rows_of, with_cells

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
    ridges = (RIDGE * np.sqrt(by_row / by_row.mean()), RIDGE * np.sqrt(by_column / by_column.mean()))
    return sides_of(
        with_cells(counts, seen - UNSEEN * expected), counts.data, (UNSEEN * by_row, prior), ridges
    )


def factorise(counts: csr_array, rank: int, near: Factors | None = None) -> Factors:
    if near is not None:
        return alternate(_sides(counts), near, WARM_SWEEPS)
    outputs = np.random.default_rng(0).standard_normal((counts.shape[0], rank), np.float32) / rank**0.5
    return alternate(_sides(counts), Factors(np.zeros_like(outputs), outputs), SWEEPS)
