"""Products with a model's matrices, which skip the zeros that a compiled one mostly holds."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from tru_py.core.aliases import Array
from tru_py.core.panels import Panels
from tru_py.core.threads import kernel

_MANY = 32  # rows of f32, from which packing a matrix pays
_SPARSE = 0.02  # the share of the used columns' weights below which only the others are read


@kernel
def _scatter(inputs: Array, rows: Array, columns: Array, weights: Array, into: Array) -> None:
    for at in range(len(inputs)):
        given, sums = inputs[at], into[at]
        for cell in range(len(weights)):
            sums[rows[cell]] += weights[cell] * given[columns[cell]]


class Linear:
    """x ↦ W x, on the columns of W that are not all zero."""

    def __init__(self, weights: Array, dtype: Any) -> None:
        used = np.flatnonzero(weights.any(axis=0))
        self.used = used if len(used) < 0.9 * weights.shape[1] else None
        self.least_packed = _MANY
        self.weights = self.narrowed(weights).astype(dtype, order="C", copy=False)

    def narrowed(self, rows: Array) -> Array:
        return rows if self.used is None else rows.take(self.used, axis=1)

    @cached_property
    def panels(self) -> Panels:
        return Panels(self.weights)

    @cached_property
    def _cells(self) -> tuple[Array, Array, Array] | None:
        """By column, so that neighbours add to different sums."""
        most = max(_SPARSE * self.weights.size, len(self.weights))
        step = 1 + len(self.weights) // 1024
        if step * np.count_nonzero(self.weights[::step]) > most:
            return None
        cells = csr_array(self.weights.T).tocoo()
        columns = cells.row if self.used is None else self.used[cells.row]
        return cells.col.astype(np.uint32), columns.astype(np.uint32), cells.data

    def __call__(self, inputs: Array) -> Array:
        flat = inputs.reshape(-1, inputs.shape[-1])
        if flat.dtype != np.float32 or len(flat) < self.least_packed:
            found = self.narrowed(flat) @ self.weights.T
        elif self._cells is None:
            found = self.panels.products(self.narrowed(flat))
        else:
            found = np.zeros((len(flat), len(self.weights)), np.float32)
            _scatter(np.require(flat, requirements=["C", "W"]), *self._cells, found)
        return found.reshape(*inputs.shape[:-1], len(self.weights))
