"""Threads that share the tasks of short phases. Waking a sleeping thread would take as long as a phase.

Any thread takes the next task, so a slow or busy core holds up no more than the task that it has begun.
"""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numba import types

from tru_py.core.aliases import Array
from tru_py.core.simd import intrinsic
from tru_py.core.threads import subkernel

_TAKEN, _DONE = 0, 16  # the places of the two counts of tasks, each in a cache line of its own
_SPINS = 50_000  # about a tenth of a millisecond, after which another thread may be waiting for this core
_AT_A_TIME = 1024  # tasks, between which Ctrl-C is seen


def _counter(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.gep(
        context.make_array(signature.args[0])(context, builder, arguments[0]).data, [arguments[1]]
    )


@intrinsic
def _read(_: Any, progress: Any, place: Any) -> Any:
    return types.int64(progress, types.intp), lambda *site: site[1].load_atomic(_counter(*site), "acquire", 8)


@intrinsic
def _raise_from(_: Any, progress: Any, place: Any, count: Any) -> Any:
    """Add 1 if the counter still holds `count`, and say whether it did."""

    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        counter, count = _counter(context, builder, signature, arguments), arguments[2]
        return builder.extract_value(
            builder.cmpxchg(counter, count, builder.add(count, count.type(1)), "seq_cst"), 1
        )

    return types.boolean(progress, types.intp, types.int64), code


@subkernel
def take_task(progress: Array, stop: int, phases: Array) -> int:
    """The next task before `stop`, or −1 if the earlier phases are not done after a short wait.

    Tasks come in rounds, and `phases` has the first task of the phase for each one of a round.
    """
    for _ in range(_SPINS):
        task = _read(progress, _TAKEN)
        if task >= stop:
            break
        place = task % len(phases)
        if _read(progress, _DONE) >= task - place + phases[place] and _raise_from(progress, _TAKEN, task):
            return task
    return -1


@subkernel
def finish_task(progress: Array) -> None:
    while not _raise_from(progress, _DONE, _read(progress, _DONE)):
        pass


def in_lockstep(workers: Sequence[Callable[[Array, int], None]], tasks: int) -> None:
    """Each is given (progress, stop), and does tasks for as long as `take_task` gives it one."""
    progress, failed = np.zeros(2 * _DONE, np.int64), threading.Event()

    def work(worker: Callable[[Array, int], None]) -> None:
        try:
            while (taken := int(progress[_TAKEN])) < tasks and not failed.is_set():
                worker(progress, stop := min(taken + _AT_A_TIME, tasks))
                time.sleep(5e-5 * (progress[_TAKEN] < stop))
        except BaseException:
            failed.set()
            raise

    with ThreadPoolExecutor(len(workers)) as pool:
        others = [pool.submit(work, worker) for worker in workers[1:]]
        work(workers[0])
        for other in others:
            other.result()
