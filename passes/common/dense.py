"""Products of tall f32 matrices on threads, with no copy of the whole."""

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.panels import Panels, aligned_array
from tru_py.core.simd import LANES, add_row, multiply, set_row
from tru_py.core.threads import each, kernel, pieces

_ROWS = 256  # that stay in the cache


def turn(rows: Array, by: Array, into: Array | None = None) -> Array:
    """rows @ by, in place unless `into` takes it."""
    panels, result = Panels(by.T), rows if into is None else into
    each(lambda piece: panels.products(rows[piece], result[piece]), pieces(len(rows), 4096))
    return result


def turned(rows: Array, by: Array) -> Array:
    return turn(rows, by, aligned_array(len(rows), by.shape[1]))


@kernel
def _add_gram(rows: Array, weights: Array, weighted: Array, part: Array, sums: Array) -> None:
    for first in range(0, len(rows), _ROWS):
        some = rows[first : first + _ROWS]
        for row in range(len(some)):
            set_row(weighted, row, weights[first + row], some, row)
        multiply(some.T, weighted[: len(some)], part)
        for row in range(len(part)):
            add_row(sums, row, 1, part, row)


def weighted_gram(rows: Array, weights: Array) -> Array:
    """Σ weight · rowᵀ · row, summed in f64."""
    width = rows.shape[1] + -rows.shape[1] % LANES

    def of_piece(piece: slice) -> Array:
        own, (part, sums) = rows[piece], aligned_array(2, width, width)
        own = np.require(
            own if width == own.shape[1] else np.pad(own, ((0, 0), (0, width - own.shape[1]))),
            np.float32,
            ["C", "W"],
        )
        _add_gram(own, weights[piece].astype(np.float32), aligned_array(_ROWS, width), part, sums)
        return sums[: rows.shape[1], : rows.shape[1]]

    return sum(each(of_piece, pieces(len(rows), max(4096, len(rows) // 32))), np.zeros((rows.shape[1],) * 2))
