"""Threaded work whose result does not depend on the number of threads.

Work is cut into pieces of a fixed size and gathered in order. A threaded BLAS cuts by core count instead,
which changes the last bits of a sum, so compiling holds it to one thread.
"""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
from typing import Any, TypeVar

import numba
import numpy as np
import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS, so that the limit reaches it)
from numba.core.dispatcher import Dispatcher
from threadpoolctl import threadpool_limits

from tru_py.core.aliases import Array

Item = TypeVar("Item")
Result = TypeVar("Result")

THREADS: int = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]  # all cores, unless set


def _cache_if_possible(function: Dispatcher, enable: Any = Dispatcher.enable_caching) -> None:
    """With `cache=True`, Numba raises where it can write to no folder. Compile on each run instead."""
    with suppress(RuntimeError):
        enable(function)


Dispatcher.enable_caching = _cache_if_possible  # type: ignore[assignment,method-assign]

# A compiled loop that runs outside the GIL and is kept on disk between runs.
kernel: Callable[[Callable[..., Any]], Callable[..., Any]] = numba.njit(
    nogil=True, cache=True, fastmath={"reassoc", "contract", "arcp", "nsz"}, error_model="numpy"
)


def serial_blas() -> AbstractContextManager[Any]:
    """Hold BLAS to one thread inside the block."""
    return threadpool_limits(1, user_api="blas")


def each(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`function` of every item, in order, on threads."""
    pool = ThreadPoolExecutor(THREADS)
    try:
        return list(pool.map(function, items))
    finally:
        pool.shutdown(cancel_futures=True)


def pieces(count: int, size: int) -> list[slice]:
    """Slices of at most `size` that cover range(count)."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def evenly(count: int, most: int) -> Array:
    """At most `most` indices, spread over range(count)."""
    return np.arange(min(count, most)) * count // max(min(count, most), 1)


def product(left: Any, right: Array, rows: int = 4096) -> Array:
    """left @ right for a dense or CSR `left`, a piece of its rows at a time."""
    result = np.empty((left.shape[0], *right.shape[1:]), np.result_type(left.dtype, right.dtype))
    right = np.ascontiguousarray(right)

    def fill(piece: slice) -> None:
        result[piece] = left[piece] @ right

    each(fill, pieces(left.shape[0], rows))
    return result


def gram(left: Array, right: Array) -> Array:
    """leftᵀ @ right for tall matrices, summed in f64."""
    size = max(4096, len(left) // 64)
    parts = each(lambda piece: left[piece].T @ right[piece], pieces(len(left), size))
    return sum(parts, np.zeros((left.shape[1], right.shape[1])))
