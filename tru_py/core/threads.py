"""Threaded work whose result does not depend on the number of threads.

Work is cut into pieces of a fixed size and gathered in order. A threaded BLAS cuts by core count instead,
which changes the last bits of a sum, so compiling holds it to one thread.
"""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any, TypeVar

import numba
import numpy as np
import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS, so that the limit reaches it)
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from threadpoolctl import threadpool_limits

from tru_py.core.aliases import Array

Item = TypeVar("Item")
Result = TypeVar("Result")

THREADS: int = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]  # all cores, unless set
_FAST = {"reassoc", "contract", "arcp", "nsz"}
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "fastmath": _FAST,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}

# Freeing one large block makes glibc keep smaller ones. Otherwise each batch's arrays fault their pages anew.
np.empty(30 << 20, np.uint8)


class _Cache(FunctionCache):
    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba would first import all that it can compile, which takes longer than a small command."""
        rtsys.initialize(context)
        with suppress(OSError):
            return self._load_overload(signature, context)


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A compiled loop that runs outside the GIL, and is kept on disk if a folder can be written."""
    compiled: Any = numba.njit(function, **_OPTIONS)
    with suppress(RuntimeError):
        compiled._cache = _Cache(function)
    return compiled


def subkernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A loop that only kernels call, and that allocates nothing. It compiles and runs sooner.

    Its arithmetic is strict. A cached caller holds a copy that was optimised again, and must round alike.
    """
    options: dict[str, Any] = {**_OPTIONS, "fastmath": False, "no_cpython_wrapper": True, "_nrt": False}
    return numba.njit(function, **options)


def serial_blas() -> AbstractContextManager[Any]:
    """Hold BLAS to one thread inside the block."""
    return threadpool_limits(1, user_api="blas")


def each(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`function` of every item, in order, on threads."""
    if len(items := list(items)) < 2:
        return list(map(function, items))
    pool = ThreadPoolExecutor(THREADS)
    try:
        return list(pool.map(function, items))
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def meanwhile(function: Callable[[], Result]) -> Iterator["Future[Result]"]:
    """Run `function` beside the block, so that each fills the other's serial stretches."""
    with ThreadPoolExecutor(1) as pool:
        yield pool.submit(function)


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
