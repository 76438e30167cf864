"""The process's entry point. It imports next to nothing, so that it handles Ctrl-C from the start."""

import gc
import os
import signal
import sys
from _thread import interrupt_main, start_new_thread

INTERRUPTED = 130
_STOPS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGBREAK")


def _repeat_if_lost(lost: "sys.UnraisableHookArgs") -> None:
    """Python drops an exception that is raised in a finalizer or in a callback from C, as Numba has."""
    if isinstance(lost.exc_value, KeyboardInterrupt):
        start_new_thread(interrupt_main, ())


def main() -> None:
    # threadpoolctl cannot hold Apple's Accelerate to one thread, and NumPy is not loaded yet.
    os.environ.setdefault("VECLIB_MAXIMUM_THREADS", "1")
    signals: list[int] = []

    def interrupt(number: int, frame: object) -> None:
        signals.append(number)
        sys.unraisablehook = _repeat_if_lost
        sys.excepthook = lambda *_: None  # an extension that is being imported prints what stopped it
        raise KeyboardInterrupt

    try:
        for number in signal.Signals:  # so that scratch files are removed; nohup has some ignored
            if number.name in _STOPS and signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, interrupt)
        gc.set_threshold(200_000)  # imports make many objects, and the work makes little garbage
        from tru_py.cli.main import tru

        tru()
    except (KeyboardInterrupt, Exception):
        if not signals:  # otherwise a library has turned the interrupt into an error of its own
            raise
        print("tru: interrupted", file=sys.stderr)
        sys.exit(INTERRUPTED)
    finally:
        gc.freeze()  # or Python would search all of them again as it exits
