"""Named stages of work, so that a caller can show progress or time each pass."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# Called with a stage's name, and None as it starts or its seconds as it ends.
Listener = Callable[[str, float | None], None]

_listeners: ContextVar[tuple[Listener, ...]] = ContextVar("listeners", default=())


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Report every stage that runs inside the block to `listener`."""
    token = _listeners.set((*_listeners.get(), listener))
    try:
        yield
    finally:
        _listeners.reset(token)


@contextmanager
def timed() -> Iterator[dict[str, float]]:
    """Yield a table that gathers the seconds of each stage in the block."""
    totals: dict[str, float] = {}

    def add(name: str, seconds: float | None) -> None:
        totals[name] = round(totals.get(name, 0) + (seconds or 0), 3)

    with listening(add):
        yield totals


@contextmanager
def stage(name: str) -> Iterator[None]:
    """Mark a block, or decorate a function, as one stage. Stages follow each other and do not nest."""
    for listener in _listeners.get():
        listener(name, None)
    began = time.perf_counter()
    yield
    for listener in _listeners.get():
        listener(name, time.perf_counter() - began)
