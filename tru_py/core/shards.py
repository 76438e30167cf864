"""Running one function over the shards of a corpus, on threads or on a Dask cluster."""

import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Executor, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, TypeVar

from tru_py.core.errors import TruError
from tru_py.core.threads import THREADS

if TYPE_CHECKING:
    from distributed import Client

Shard = TypeVar("Shard")
Result = TypeVar("Result")

CONNECT_SECONDS = 5
WORKER_SECONDS = 30
_cluster: ContextVar["Client | None"] = ContextVar("cluster", default=None)


def _close(client: "Client") -> None:
    """A client that cannot reconnect closes itself, and Dask fails if it is closed twice at once."""
    deadline = time.monotonic() + 3 * CONNECT_SECONDS
    while client.status in ("connecting", "closing") and time.monotonic() < deadline:
        time.sleep(0.05)
    client.close()


@contextmanager
def spread_over(scheduler: str | None) -> Iterator[None]:
    """Send the shards of this block to the Dask scheduler at this address, if there is one."""
    if scheduler is None:
        yield
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise TruError('--scheduler needs Dask; install tru with its "cluster" extra') from error
    try:
        client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise TruError(f"no Dask scheduler answers at {scheduler}") from error
    token = _cluster.set(client)
    try:
        yield
    finally:
        _cluster.reset(token)
        _close(client)


def _in_order(
    submit: Callable[[Shard], Any], wait: Callable[[Any], Result], shards: Iterable[Shard], ahead: int
) -> Iterator[Result]:
    waiting: deque[Any] = deque()
    for shard in shards:
        waiting.append(submit(shard))
        if len(waiting) > ahead:
            yield wait(waiting.popleft())
    while waiting:
        yield wait(waiting.popleft())


def _on_cluster(
    client: "Client", function: Callable[[Shard], Result], shards: Iterable[Shard]
) -> Iterator[Result]:
    """Dask runs a lost shard again, so this fails only when the scheduler or the last worker is gone."""
    from distributed import KilledWorker

    def submit(shard: Shard) -> Any:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")  # workers need no access to the input
            return client.submit(function, shard, pure=False)

    def wait(future: Any) -> Result:
        while True:
            with suppress(TimeoutError):
                return future.result(timeout=WORKER_SECONDS)
            if not client.nthreads():
                raise TruError("the Dask scheduler has no workers; start one with `dask worker`")

    try:
        yield from _in_order(submit, wait, shards, ahead=2 * max(sum(client.nthreads().values()), 1))
    except Exception as error:
        if client.status != "running":  # its calls then fail in many ways
            raise TruError("lost the connection to the Dask scheduler") from error
        if isinstance(error, KilledWorker | CancelledError | OSError | ImportError):
            raise TruError(f"the Dask cluster could not finish a shard: {error}") from error
        raise


def map_shards(function: Callable[[Shard], Result], shards: Iterable[Shard]) -> Iterator[Result]:
    """`function` of each shard, in order, with only a few in memory at a time.

    The function must be pure and picklable, and should release the GIL.
    """
    if (client := _cluster.get()) is not None:
        yield from _on_cluster(client, function, shards)
        return
    pool: Executor = ThreadPoolExecutor(THREADS)
    try:
        yield from _in_order(
            lambda shard: pool.submit(function, shard), lambda f: f.result(), shards, THREADS
        )
    finally:
        pool.shutdown(cancel_futures=True)
