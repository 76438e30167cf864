"""The truncated SVD of every recipe: exact on small matrices, by subspace iteration on large ones."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import scipy.linalg
from scipy.sparse import csr_array, issparse

from tru_py.core.aliases import Array
from tru_py.core.threads import each, gram, pieces, product
from tru_py.passes.common.sparse import sparse_product

DENSE_CELLS = 512 * 512  # up to here the matrix is formed and LAPACK factorises it
OVERSAMPLING = 16
SETTLED = 3e-3  # the largest relative change of a singular value at which iterating stops
MAX_ITERATIONS = 30
_SEED = 0x5EED


@dataclass(frozen=True, eq=False)
class Operator:
    """A matrix that is known only by its products with blocks of columns."""

    shape: tuple[int, int]
    dtype: Any
    times: Callable[[Array], Array]
    transposed_times: Callable[[Array], Array]

    def transposed(self) -> "Operator":
        return Operator((self.shape[1], self.shape[0]), self.dtype, self.transposed_times, self.times)


@dataclass(frozen=True, eq=False)
class Spine:
    """M ≈ left · diag(values) · rightᵀ. Past M's numerical rank, values and columns are exactly zero."""

    left: Array  # U: (rows, rank)
    values: Array  # Σ: (rank,), largest first
    right: Array  # V: (columns, rank)
    iterations: int = 0

    @property
    def rank(self) -> int:
        """How many of the values are not zero."""
        return int(np.count_nonzero(self.values))

    def sources(self) -> Array:
        """U√Σ"""
        return self.left * np.sqrt(self.values)

    def targets(self) -> Array:
        """V√Σ"""
        return self.right * np.sqrt(self.values)


def as_operator(matrix: Any) -> Operator:
    """An operator from a sparse or dense matrix. It works in f32 if the matrix is f32, else in f64."""
    if isinstance(matrix, Operator):
        return matrix
    dtype = np.float32 if matrix.dtype == np.float32 else np.float64
    if not issparse(matrix):
        dense = np.asarray(matrix, dtype)
        return Operator(matrix.shape, dtype, lambda x: product(dense, x), lambda x: product(dense.T, x))
    rows = csr_array(cast(csr_array, matrix)).astype(dtype, copy=False)
    columns = csr_array(rows.T)
    return Operator(
        rows.shape, dtype, lambda x: sparse_product(rows, x), lambda x: sparse_product(columns, x)
    )


def _noise(rows: int, columns: int, dtype: Any, seed: int = _SEED) -> Array:
    """Uniform entries of mean 0 and variance 1/12."""
    block = np.random.default_rng(seed).random((rows, columns), dtype)
    block -= 0.5
    return block


def _unit_gram(block: Array, in_f64: bool) -> tuple[Array, Array]:
    """The Gram matrix of the block's columns at unit length, and their lengths."""

    def own_gram(piece: slice) -> Array:
        rows = block[piece].astype(np.float64, copy=False) if in_f64 else block[piece]
        with np.errstate(over="ignore", invalid="ignore"):
            return rows.T @ rows

    products = np.sum(each(own_gram, pieces(len(block), 16_384)), axis=0, dtype=np.float64)
    if not in_f64 and not all(1e-30 < square < 1e30 for square in np.diag(products)):
        return _unit_gram(block, True)  # past what f32 can square
    lengths = np.sqrt(np.diag(products))
    lengths[lengths == 0] = 1
    return products / np.outer(lengths, lengths), lengths


def _turn(block: Array, by: Array) -> None:
    each(lambda piece: np.copyto(block[piece], block[piece] @ by), pieces(len(block), 4096))


def _orthogonalise(block: Array) -> tuple[Array, Array]:
    """block = Q·R by shifted Cholesky steps, in place, repeated until one meets independent columns."""
    total = identity = np.eye(block.shape[1])
    for _ in range(4):
        cosines, lengths = _unit_gram(block, False)
        weakest = scipy.linalg.eigvalsh(cosines)[0]  # rounding makes it negative among dependent columns
        shift = 4 * len(identity) * float(np.finfo(block.dtype).eps) + 2 * max(-weakest, 0)
        factor = scipy.linalg.cholesky(cosines + shift * identity)
        _turn(block, (scipy.linalg.solve_triangular(factor, identity) / lengths[:, None]).astype(block.dtype))
        total = factor * lengths @ total
        if weakest > 20 * shift:
            break
    return block, total


def _iterate(matrix: Operator, basis: Array, rank: int, iterations: int | None) -> tuple[Array, int]:
    """A basis of the leading right singular space, and the iterations that it took."""
    previous = np.zeros(rank)
    for count in range(1, (iterations or MAX_ITERATIONS) + 1):
        basis, factor = _orthogonalise(matrix.transposed_times(matrix.times(basis)))
        if iterations is None:
            values = np.sqrt(scipy.linalg.svdvals(factor)[:rank])
            floor = 10 * np.finfo(matrix.dtype).eps ** 0.5 * values[0]  # below it, squares are rounding
            if (np.abs(values - previous) <= SETTLED * np.maximum(values, floor)).all():
                return basis, count
            previous = values
    return basis, count


def _independent(block: Array, least: float) -> tuple[Array, Array, Array]:
    """The block's Gram matrix as (D·W)·Λ·(D·W)ᵀ, less the directions that are only rounding: D, W, Λ.

    Scaling those up to unit length instead is what makes a phantom singular value.
    """
    cosines, lengths = _unit_gram(block, True)
    strengths, directions = scipy.linalg.eigh(cosines)
    kept = strengths > least * max(strengths[-1], 1)
    return lengths[:, None], directions[:, kept], strengths[kept]


def _within(matrix: Operator, basis: Array, rank: int) -> tuple[Array, Array, Array]:
    """The exact SVD of the matrix restricted to the span of `basis`."""
    lengths, directions, strengths = _independent(basis, 1e-4)
    whitening = directions / lengths / np.sqrt(strengths)
    image = matrix.times(basis)
    lengths, directions, strengths = _independent(image, 1e-10)
    _, values, turn = np.linalg.svd((directions * lengths * np.sqrt(strengths)).T @ whitening, False)
    values = _significant(values[:rank], matrix.dtype)
    mixing = whitening @ turn[: len(values)].T
    left = product(image, (mixing / values).astype(matrix.dtype))
    return left, values, product(basis, mixing.astype(matrix.dtype))


def _significant(values: Array, dtype: Any) -> Array:
    return values[values > values.max(initial=0) * (1e-6 if dtype == np.float32 else 1e-10)]


def _formed(matrix: Operator) -> Array:
    if matrix.shape[0] < matrix.shape[1]:
        return _formed(matrix.transposed()).T
    return matrix.times(np.eye(matrix.shape[1], dtype=matrix.dtype)).astype(np.float64)


def _signs(left: Array) -> Array:
    """±1 for each column, making its largest entry positive; among equally large ones, the first."""
    high, low = left.max(axis=0, initial=0), left.min(axis=0, initial=0)
    signs = np.where(high >= -low, 1, -1).astype(left.dtype)
    for column in np.flatnonzero(np.abs(high + low) < 1e-6 * high):
        entries = left[:, column]
        signs[column] = np.sign(entries[np.argmax(np.abs(entries) >= high[column] * (1 - 2e-6))])
    return signs


def _finished(left: Array, values: Array, right: Array, rank: int, iterations: int, dtype: Any) -> Spine:
    signs = _signs(left)
    left *= signs
    right *= signs
    if missing := rank - len(values):
        left, right = (np.pad(side, ((0, 0), (0, missing))) for side in (left, right))
        values = np.pad(values, (0, missing))
    left, values, right = (np.ascontiguousarray(part, dtype) for part in (left, values, right))
    return Spine(left, values, right, iterations)


def truncated_svd(matrix: Any, rank: int, iterations: int | None = None) -> Spine:
    """The `rank` leading singular triplets of a sparse matrix, a dense one or an Operator.

    Each iteration multiplies by M and by Mᵀ; without `iterations`, they run until the values settle.
    There are always `rank` columns.
    """
    operator = as_operator(matrix)
    rows, columns = operator.shape
    if rows * columns <= DENSE_CELLS:
        left, values, turn = np.linalg.svd(_formed(operator), full_matrices=False)
        kept = len(values := _significant(values[:rank], operator.dtype))
        return _finished(left[:, :kept], values, turn[:kept].T, rank, 0, operator.dtype)
    wide = rows < columns
    if wide:  # the basis lives on the short side
        operator = operator.transposed()
    basis = _noise(min(rows, columns), min(rank + OVERSAMPLING, rows, columns), operator.dtype)
    basis, count = _iterate(operator, basis, min(rank, basis.shape[1]), iterations)
    left, values, right = _within(operator, basis, rank)
    if wide:
        left, right = right, left
    return _finished(left, values, right, rank, count, operator.dtype)


def spine_figures(matrix: Any, spine: Spine) -> dict[str, Any]:
    """The certificate's record of a spine.

    The reconstruction error is ‖M − UΣVᵀ‖/‖M‖ in the Frobenius norm, from 8 random probes when M is large.
    """
    operator, kept = as_operator(matrix), spine.rank
    if operator.shape[0] * operator.shape[1] <= DENSE_CELLS:
        missed = np.square(_formed(operator) - (spine.left * spine.values) @ spine.right.T).sum()
    else:
        probes = _noise(operator.shape[1], 8, operator.dtype, _SEED + 1)
        through = (spine.values[:, None] * gram(spine.right, probes)).astype(operator.dtype)
        missed = np.square(operator.times(probes) - product(spine.left, through)).sum(dtype=float) * 12 / 8
    total = missed + np.square(spine.values, dtype=float).sum()
    skews = (gram(side, side)[:kept, :kept] - np.eye(kept) for side in (spine.left, spine.right))
    return {
        "rank": kept,
        "iterations": spine.iterations,
        "spectrum": [float(f"{value:.6g}") for value in spine.values[:kept]],
        "orthogonality": float(max(np.abs(skew).max(initial=0) for skew in skews)),
        "reconstruction_error": float(np.sqrt(missed / total)) if total else 0.0,
    }
