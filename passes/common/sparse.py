"""What passes do to CSR matrices with millions of rows, where SciPy's temporaries are most of the cost."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from tru_py.core.aliases import Array
from tru_py.core.threads import each, kernel, pieces, product

_WORTH_A_KERNEL = 250_000  # rows; a smaller input never waits for the compiler


@kernel
def _add_products(starts: Array, columns: Array, weights: Array, block: Array, result: Array) -> None:
    for row in range(len(result)):
        for cell in range(starts[row], starts[row + 1]):
            weight, source = weights[cell], columns[cell]
            for column in range(block.shape[1]):
                result[row, column] += weight * block[source, column]


def sparse_product(matrix: csr_array, block: Array, onto: Any = None) -> Array:
    """matrix @ block on threads. With `onto`, the product is added to that array in place."""
    if matrix.shape[0] < _WORTH_A_KERNEL:
        found = product(matrix, block, rows=max(1024, matrix.shape[0] // 16))
        return found if onto is None else np.add(onto, found, out=onto)
    result = np.zeros((matrix.shape[0], block.shape[1]), block.dtype) if onto is None else onto
    block = np.ascontiguousarray(block)

    def add(rows: slice) -> None:
        starts = matrix.indptr[rows.start : rows.stop + 1]
        _add_products(starts, matrix.indices, matrix.data, block, result[rows])

    each(add, pieces(len(result), 16_384))
    return result


def add_cells(dense: Array, matrix: csr_array) -> Array:
    """In place. The matrix holds each cell once."""
    dense[rows_of(matrix), matrix.indices] += matrix.data
    return dense


def among(matrix: csr_array, rows: Array, columns: Array) -> csr_array:
    """The part of a matrix under two boolean masks."""
    kept = np.repeat(rows, np.diff(matrix.indptr)) & columns[matrix.indices]
    index = np.int32 if max(matrix.nnz, *matrix.shape) < 2**31 else np.int64
    before = np.concatenate([np.zeros(1, index), np.cumsum(kept, dtype=index)])
    starts = before[matrix.indptr[np.append(rows, True)]]
    renumbered = (np.cumsum(columns, dtype=index) - 1)[matrix.indices[kept]]
    shape = (np.count_nonzero(rows), np.count_nonzero(columns))
    return csr_array((matrix.data[kept], renumbered, starts), shape=shape)


def scaled(matrix: csr_array, rows: Array, columns: Array) -> csr_array:
    """diag(rows) · matrix · diag(columns), on the same cells."""
    data = matrix.data * np.repeat(rows, np.diff(matrix.indptr)) * columns[matrix.indices]
    return csr_array((data, matrix.indices, matrix.indptr), shape=matrix.shape)


def ends(adjacency: csr_array) -> tuple[Array, Array]:
    """Masks of the nodes that a link leaves, and of those that a link enters."""
    entered = np.zeros(adjacency.shape[1], bool)
    entered[adjacency.indices] = True
    return np.diff(adjacency.indptr) > 0, entered


def rows_of(matrix: csr_array) -> Array:
    """The row of each stored cell."""
    return np.repeat(np.arange(matrix.shape[0], dtype=np.int32), np.diff(matrix.indptr))


def with_cells(matrix: csr_array, values: Array) -> csr_array:
    """The same cells with other values, as f32."""
    index = (matrix.indices.astype(np.int32, copy=False), matrix.indptr.astype(np.int32, copy=False))
    return csr_array((values.astype(np.float32), *index), shape=matrix.shape)


@kernel
def _sampled_products(left: Array, right: Array, rows: Array, columns: Array, found: Array) -> None:
    for cell in range(len(found)):
        one, other, product = left[rows[cell]], right[columns[cell]], np.float32(0)
        for at in range(len(one)):
            product += one[at] * other[at]
        found[cell] = product


def sampled_products(left: Array, right: Array, rows: Array, columns: Array) -> Array:
    """(left @ rightᵀ)[rows, columns], without the rest of the product."""
    found, sides = (
        np.empty(len(rows), np.float32),
        (np.require(side, np.float32, ["C", "W"]) for side in (left, right)),
    )
    _sampled_products(*sides, rows.astype(np.int64), columns.astype(np.int64), found)
    return found
