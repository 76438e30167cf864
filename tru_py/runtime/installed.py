"""Finding llama.cpp's programs, and running them."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tru_py.core.errors import TruError

ATTEMPTS = 5  # llama.cpp may exit before its logging thread has printed the last lines


def program(name: str) -> Path:
    """A llama.cpp program on PATH."""
    if (found := shutil.which(name)) is None:
        raise TruError(f"{name} is not on PATH; install llama.cpp, for instance from conda-forge or Homebrew")
    return Path(found)


def threads() -> int:
    """llama.cpp's own LLAMA_ARG_THREADS, or else the cores that tru uses."""
    for name in ("LLAMA_ARG_THREADS", "NUMBA_NUM_THREADS"):
        if os.environ.get(name, "").isdigit():
            return max(int(os.environ[name]), 1)
    return min(os.cpu_count() or 1, 8)


def run(command: Sequence[Any], given: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    """Run llama.cpp to its end. A failure becomes one line, with the first error that it logged."""
    for _ in range(ATTEMPTS):
        done = subprocess.run(list(map(str, command)), input=given, capture_output=True, check=False)
        if not done.returncode:
            return done
        lines = done.stderr.decode(errors="replace").strip().splitlines() or [f"status {done.returncode}"]
        errors = [line for line in lines if "error" in line.lower()]
        if errors or done.returncode != 1:  # a crash would say no more the next time
            break
    raise TruError(f"llama.cpp failed: {(errors or lines[-1:])[0].strip()}")
