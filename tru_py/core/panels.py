"""Products of many vectors with one f32 table, such as an output head, that is packed once."""

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.simd import LANES, TILE, exp, fma, larger, load, multiply, peak, splat, store, total
from tru_py.core.threads import each, kernel, pieces, subkernel

_ROWS = 128  # vectors at a time, which stay in the cache while the table passes
_PACKED = 2**21  # weights that a thread packs at a time
_ABSENT = -1e30  # the logit of a lane past the table's end


def aligned_array(*shape: int) -> Array:
    """Zeros of f32 that begin at a cache line."""
    count = int(np.prod(shape))
    held = np.zeros(count + 16, np.float32)
    return held[-held.ctypes.data % 64 // 4 :][:count].reshape(shape)


@subkernel
def _take(vectors: Array, first: int, some: Array) -> int:
    """Copy the vectors from `first` on into `some`, and return their number."""
    count = min(_ROWS, len(vectors) - first)
    for row in range(count):
        for column in range(vectors.shape[1]):
            some[row, column] = vectors[first + row, column]
    return count


@kernel
def _products(vectors: Array, panels: Array, tile: Array, into: Array) -> None:
    some = np.zeros((_ROWS, vectors.shape[1]), np.float32)
    for first in range(0, len(vectors), _ROWS):
        count = _take(vectors, first, some)
        for panel in range(len(panels)):
            multiply(some, panels[panel], tile[: count + -count % TILE])
            lanes = into.shape[1] - panel * LANES
            for row in range(count):
                if lanes >= LANES:
                    store(into, first + row, panel * LANES, load(tile, row, 0))
                for lane in range(lanes * (lanes < LANES)):
                    into[first + row, panel * LANES + lane] = tile[row, lane]


@kernel
def _normalisers(vectors: Array, panels: Array, absent: Array, work: Array, into: Array) -> None:
    """Each lane keeps its highest logit so far, and the sum of exponentials below it."""
    tile, highest, sums = work[0], work[1], work[2]
    some = np.zeros((_ROWS, vectors.shape[1]), np.float32)
    for first in range(0, len(vectors), _ROWS):
        count = _take(vectors, first, some)
        for row in range(count):
            store(highest, row, 0, splat(_ABSENT))
            store(sums, row, 0, splat(0))
        for panel in range(len(panels)):
            multiply(some, panels[panel], tile[: count + -count % TILE])
            shifts = load(absent, np.int64(panel == len(panels) - 1), 0)
            for row in range(count):
                logits, before = load(tile, row, 0) + shifts, load(highest, row, 0)
                now = larger(logits, before)
                store(sums, row, 0, fma(load(sums, row, 0), exp(before - now), exp(logits - now)))
                store(highest, row, 0, now)
        for row in range(count):
            top = peak(load(highest, row, 0))
            into[first + row] = top + np.log(total(load(sums, row, 0) * exp(load(highest, row, 0) - top)))


class Panels:
    """A (rows, width) table, held as (panels, width, LANES)."""

    def __init__(self, table: Array) -> None:
        self.rows, width = table.shape
        whole, rest = divmod(self.rows, LANES)
        self._panels = aligned_array(whole + bool(rest), width, LANES)
        turned = table[: whole * LANES].reshape(whole, LANES, width).swapaxes(1, 2)
        each(
            lambda some: np.copyto(self._panels[some], turned[some], "same_kind"),
            pieces(whole, 1 + _PACKED // (1 + width * LANES)),
        )
        self._panels[whole:, :, :rest] = table[whole * LANES :].T
        self._absent = np.zeros((2, LANES), np.float32)
        self._absent[1, rest or LANES :] = _ABSENT

    def products(self, vectors: Array, into: Array | None = None) -> Array:
        """vectors @ tableᵀ. `into` may be `vectors` itself."""
        found = np.empty((len(vectors), self.rows), np.float32) if into is None else into
        _products(
            np.require(vectors, np.float32, ["C", "W"]), self._panels, aligned_array(_ROWS, LANES), found
        )
        return found

    def log_normalisers(self, vectors: Array) -> Array:
        """log Σ exp of each row of the products, which are never held."""
        found = np.empty(len(vectors), np.float32)
        _normalisers(
            np.require(vectors, np.float32, ["C", "W"]),
            self._panels,
            self._absent,
            aligned_array(3, _ROWS, LANES),
            found,
        )
        return found
