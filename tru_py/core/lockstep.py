"""Threads that take short phases together. Waking a sleeping thread would take as long as a phase."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils

from tru_py.core.aliases import Array
from tru_py.core.simd import intrinsic
from tru_py.core.threads import subkernel

_SPINS = (
    1_000_000  # about a third of a millisecond, after which the other thread may be waiting for this core
)
_AT_A_TIME = 256  # phases, between which Ctrl-C is seen


def _counter(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    at = [arguments[1], context.get_constant(types.intp, 0)]
    return cgutils.get_item_pointer(context, builder, signature.args[0], array, at)


@intrinsic
def _done_by(_: Any, progress: Any, worker: Any) -> Any:
    return types.int64(progress, types.intp), lambda *site: site[1].load_atomic(_counter(*site), "acquire", 8)


@intrinsic
def finish_phase(_: Any, progress: Any, worker: Any) -> Any:
    def code(*site: Any) -> None:
        site[1].atomic_rmw("add", _counter(*site), site[0].get_constant(types.int64, 1), "release")

    return types.none(progress, types.intp), code


@subkernel
def may_begin(progress: Array, phase: int) -> bool:
    """Whether every worker has finished the earlier phases, after a short wait."""
    worker = 0
    for _ in range(_SPINS):
        worker += _done_by(progress, worker) >= phase
        if worker == len(progress):
            return True
    return False


def in_lockstep(workers: Sequence[Callable[[Array, int, int], None]], phases: int) -> None:
    """Each is given (progress, worker, stop), and goes on from progress[worker, 0] until it must wait."""
    progress, failed = np.zeros((len(workers), 16), np.int64), threading.Event()  # a cache line for each

    def work(worker: int) -> None:
        try:
            while (done := int(progress[worker, 0])) < phases and not failed.is_set():
                workers[worker](progress, worker, stop := min(done + _AT_A_TIME, phases))
                time.sleep(5e-5 * (progress[worker, 0] < stop))
        except BaseException:
            failed.set()
            raise

    with ThreadPoolExecutor(len(workers)) as pool:
        others = [pool.submit(work, worker) for worker in range(1, len(workers))]
        work(0)
        for other in others:
            other.result()
