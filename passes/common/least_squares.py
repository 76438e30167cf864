"""Weighted least squares for a sparse matrix ≈ E·Oᵀ, a side at a time. Unseen cells weigh too."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from tru_py.core.aliases import Array
from tru_py.core.panels import aligned_array
from tru_py.core.simd import LANES, add_row, dot, fetch_row, fma, load, set_row, splat, store, total
from tru_py.core.threads import each, kernel, subkernel
from tru_py.passes.common.dense import turn, weighted_gram

OVERSHOOT = 1.5  # each half-sweep steps past its solution, which converges in about half the sweeps
STEPS = 2  # of conjugate gradients, for each row in each sweep
_CELLS = 16  # at a time, whose rows stay in the nearest cache
_SOLUTION, _RESIDUAL, _DIRECTION, _IMAGE, _SCALING, _DIAGONAL = range(6)  # rows of the work array


@dataclass(frozen=True, eq=False)
class Factors:
    states: Array  # E: (states, rank)
    outputs: Array  # O: (tokens, rank)


class Side(NamedTuple):
    """One half of the problem. An unseen cell weighs unseen[row] times the other side's unseen[column]."""

    starts: Array
    columns: Array
    weights: Array  # what a seen cell weighs beyond that
    targets: Array  # its whole weight times its value
    unseen: Array
    ridges: Array


def sides_of(
    weights: csr_array, targets: Array, unseen: tuple[Array, Array], ridges: tuple[Array, Array]
) -> tuple[Side, Side]:
    """That of the rows and that of the columns. `targets` has a value for each cell of `weights`."""
    order = csr_array(
        (np.arange(weights.nnz, dtype=np.int32), weights.indices, weights.indptr), weights.shape
    ).tocsc()
    cells = ((weights, slice(None)), (order, order.data))
    by_row, by_column = (
        Side(
            own.indptr.astype(np.int32),
            own.indices.astype(np.int32),
            *(np.array(values, np.float32) for values in (weights.data[at], targets[at], light, ridge)),
        )
        for (own, at), light, ridge in zip(cells, unseen, ridges, strict=True)
    )
    return by_row, by_column


@subkernel
def _add_cells(side: Side, row: int, others: Array, work: Array, factors: Array, is_first: bool) -> None:
    """Over the `others` y of a row's cells: image += Σ weight·(y·direction)·y.

    The first time instead: residual += Σ (target − weight·(y·solution))·y, and scaling += Σ weight·y².
    """
    columns, weights, stop = side.columns, side.weights, side.starts[row + 1]
    given, into = (_SOLUTION, _RESIDUAL) if is_first else (_DIRECTION, _IMAGE)
    for first in range(side.starts[row], stop, _CELLS):
        last = min(first + _CELLS, stop)
        for cell in range(first, last):
            if is_first or stop - first > 256:
                fetch_row(others, columns[min(cell + 8, len(columns) - 1)])
            along = weights[cell] * dot(others, columns[cell], work, given)
            factors[cell - first] = side.targets[cell] - along if is_first else along
        for at in range(0, work.shape[1], LANES):
            sums, squares = load(work, into, at), load(work, _SCALING, at)
            for cell in range(first, last):
                other = load(others, columns[cell], at)
                sums = fma(factors[cell - first], other, sums)
                if is_first:
                    squares = fma(weights[cell] * other, other, squares)
            store(work, into, at, sums)
            store(work, _SCALING, at, squares)


@kernel
def _improve_rows(
    side: Side,
    first: int,
    last: int,
    strengths: Array,
    others: Array,
    rows: Array,
    stride: float,
    work: Array,
) -> None:
    """Step each row x towards (diag + Σ weight·y·yᵀ)·x = Σ target·y."""
    factors, lanes = np.empty(_CELLS, np.float32), range(0, rows.shape[1], LANES)
    for row in range(first, last):
        for at in lanes:
            diagonal, x = fma(side.unseen[row], load(strengths, 0, at), side.ridges[row]), load(rows, row, at)
            store(work, _SOLUTION, at, x)
            store(work, _RESIDUAL, at, 0 - diagonal * x)
            store(work, _DIRECTION, at, splat(0))
            store(work, _SCALING, at, diagonal)
            store(work, _DIAGONAL, at, diagonal)
        _add_cells(side, row, others, work, factors, True)
        previous = np.float32(np.inf)
        for _ in range(STEPS):
            sizes = splat(0)
            for at in lanes:
                store(work, _IMAGE, at, load(work, _RESIDUAL, at) / load(work, _SCALING, at))
                sizes = fma(load(work, _RESIDUAL, at), load(work, _IMAGE, at), sizes)
            size = total(sizes)
            if size < 1e-12:
                break
            for at in lanes:
                store(
                    work,
                    _DIRECTION,
                    at,
                    fma(size / previous, load(work, _DIRECTION, at), load(work, _IMAGE, at)),
                )
                store(work, _IMAGE, at, load(work, _DIAGONAL, at) * load(work, _DIRECTION, at))
            _add_cells(side, row, others, work, factors, False)
            step, previous = size / dot(work, _DIRECTION, work, _IMAGE), size
            add_row(work, _SOLUTION, step, work, _DIRECTION)
            add_row(work, _RESIDUAL, -step, work, _IMAGE)
        set_row(rows, row, 1 - stride, rows, row)
        add_row(rows, row, stride, work, _SOLUTION)


def _improve(side: Side, rows: Array, other: Side, others: Array, stride: float) -> Array:
    """Turn both sides to the basis where the unseen cells' term is diagonal, and better `rows` there."""
    strengths, basis = (
        part.astype(np.float32) for part in np.linalg.eigh(weighted_gram(others, other.unseen))
    )
    strengths = np.maximum(strengths, 0)[None]
    turn(others, basis)
    turn(rows, basis)

    def improve(ends: tuple[int, int]) -> None:
        _improve_rows(side, *ends, strengths, others, rows, stride, aligned_array(6, rows.shape[1]))

    work = side.starts + 4 * np.arange(len(rows) + 1)
    edges = np.unique(np.append(np.searchsorted(work, np.arange(0, work[-1], 32_768)), len(rows)))
    each(improve, pairwise(edges.tolist()))
    return basis


def alternate(sides: tuple[Side, Side], start: Factors, sweeps: int) -> Factors:
    """Solve for the states, and then so many times for the outputs and the states again."""
    factors, back = (
        [aligned_array(*side.shape) for side in (start.states, start.outputs)],
        np.eye(start.states.shape[1]),
    )
    factors[0][:], factors[1][:] = start.states, start.outputs
    for half in range(2 * sweeps + 1):
        own, stride = half % 2, OVERSHOOT if 0 < half < 2 * sweeps else 1.0
        back = _improve(sides[own], factors[own], sides[1 - own], factors[1 - own], stride).T @ back
    return Factors(turn(factors[0], back), turn(factors[1], back))
