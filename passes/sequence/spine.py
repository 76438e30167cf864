"""Spine: R ≈ E·Oᵀ, by alternating least squares from a truncated SVD."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from tru_py.core.aliases import Array
from tru_py.core.threads import each, gram, kernel, product
from tru_py.passes.common.kneser_ney import KneserNey
from tru_py.passes.common.sparse import rows_of, scaled, with_cells
from tru_py.passes.common.svd import spine_figures, truncated_svd

OVERSHOOT = 1.5  # each half-sweep steps past its solution, which converges in about half the sweeps
AMPLE_CELLS = 50_000  # a smaller matrix is fitted almost exactly, so its ridges shrink with it
UNSEEN = 0.35  # an unseen cell weighs this share of the count that the prior expects there
STEPS = 2  # of conjugate gradients, for each row in each sweep


@dataclass(frozen=True, eq=False)
class Factors:
    states: Array  # E: (states, rank), what each state adds to its parent's prediction
    outputs: Array  # O: (tokens, rank)


def covariance(outputs: Array, probabilities: Array) -> Array:
    """Of O over the tokens, kept positive definite. hᵀ·this·h is the variance of h's logits."""
    centred = outputs - probabilities @ outputs
    spread = gram(centred * probabilities[:, None], centred)
    return spread + (1e-3 * np.diag(spread).mean() + 1e-9) * np.eye(len(spread))


@kernel
def _improve_rows(
    starts: Array,
    columns: Array,
    weights: Array,
    targets: Array,
    diagonals: Array,
    others: Array,
    rows: Array,
) -> None:
    """Step each row x towards (diag + Σ weight·y·yᵀ)·x = Σ target·y, over the `others` y of its cells."""
    rank = rows.shape[1]
    work = np.empty((4, rank), np.float32)
    residual, direction, image, scaling = work[0], work[1], work[2], work[3]
    for row in range(len(rows)):
        x, diagonal = rows[row], diagonals[row]
        for j in range(rank):
            residual[j] = -diagonal[j] * x[j]
            scaling[j] = diagonal[j]
        for cell in range(starts[row], starts[row + 1]):
            y, weight, along = others[columns[cell]], weights[cell], np.float32(0)
            for j in range(rank):
                along += y[j] * x[j]
            along = targets[cell] - weight * along
            for j in range(rank):
                residual[j] += along * y[j]
                scaling[j] += weight * y[j] * y[j]
        previous = np.float32(np.inf)
        for j in range(rank):
            direction[j] = 0
        for _ in range(STEPS):
            size = np.float32(0)
            for j in range(rank):
                size += residual[j] * residual[j] / scaling[j]
            if size < 1e-12:
                break
            kept, previous, curvature = size / previous, size, np.float32(0)
            for j in range(rank):
                direction[j] = residual[j] / scaling[j] + kept * direction[j]
                image[j] = diagonal[j] * direction[j]
            for cell in range(starts[row], starts[row + 1]):
                y, along = others[columns[cell]], np.float32(0)
                for j in range(rank):
                    along += y[j] * direction[j]
                along *= weights[cell]
                for j in range(rank):
                    image[j] += along * y[j]
            for j in range(rank):
                curvature += direction[j] * image[j]
            step = size / curvature
            for j in range(rank):
                x[j] += step * direction[j]
                residual[j] -= step * image[j]


@dataclass(frozen=True, eq=False)
class Side:
    """One half of the problem. An unseen cell weighs unseen[row] times the other side's unseen[column]."""

    weights: csr_array  # what a seen cell weighs beyond that
    targets: Array  # its whole weight times R
    unseen: Array
    ridges: Array


def _sides(mixed: KneserNey, ridge: float) -> tuple[Side, Side]:
    ratios, states = mixed.ratios, rows_of(mixed.ratios)
    expected = UNSEEN * mixed.totals * mixed.backoffs
    unseen = expected[states] * mixed.prior[ratios.indices]
    seen = np.maximum(mixed.totals[states] * mixed.discounted.data / ratios.data, 1.01 * unseen)
    weights, targets = with_cells(ratios, seen - unseen), with_cells(ratios, seen * ratios.data)
    ridge *= min(max(ratios.nnz / AMPLE_CELLS, 0.1), 1)
    by_state = ridge * ((mixed.totals + 1) / 10) ** 0.4
    by_token = ridge * ((mixed.prior * mixed.totals[: len(mixed.prior)].sum() + 1) / 10) ** 0.5
    return (
        Side(weights, targets.data, expected, by_state),
        Side(weights.T.tocsr(), targets.T.tocsr().data, mixed.prior, by_token),
    )


def solve_side(side: Side, rows: Array, other: Side, others: Array, stride: float) -> Array:
    """Better `rows` for fixed `others`, found in the basis where the unseen cells' term is diagonal."""
    weighted = others * np.sqrt(other.unseen)[:, None]
    strengths, basis = (part.astype(np.float32) for part in np.linalg.eigh(gram(weighted, weighted)))
    rotated, cells, result = product(others, basis), side.weights, np.empty_like(rows)

    def improve(piece: slice) -> None:
        part, starts = rows[piece] @ basis, cells.indptr[piece.start : piece.stop + 1]
        diagonals = np.outer(side.unseen[piece], np.maximum(strengths, 0)) + side.ridges[piece, None]
        _improve_rows(starts, cells.indices, cells.data, side.targets, diagonals, rotated, part)
        result[piece] = rows[piece] + stride * (part @ basis.T - rows[piece])

    work = cells.indptr + 8 * np.arange(len(rows) + 1)
    edges = np.unique(np.append(np.searchsorted(work, np.arange(0, work[-1], 32_768)), len(rows)))
    each(improve, map(slice, edges[:-1], edges[1:]))
    return result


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
    by_state, by_token = _sides(mixed, ridge)
    states, outputs = solve_side(by_state, factors.states, by_token, factors.outputs, 1.0), factors.outputs
    for left in range(sweeps, 0, -1):
        outputs = solve_side(by_token, outputs, by_state, states, OVERSHOOT)
        states = solve_side(by_state, states, by_token, outputs, OVERSHOOT if left > 1 else 1.0)
    return Factors(states, outputs)
