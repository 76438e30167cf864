"""Finding llama.cpp's programs, and running them."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tru_py.core.errors import TruError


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
    done = subprocess.run(list(map(str, command)), input=given, capture_output=True, check=False)
    if done.returncode:
        lines = done.stderr.decode(errors="replace").strip().splitlines() or [f"status {done.returncode}"]
        cause = next((line for line in lines if "error" in line.lower()), lines[-1])
        raise TruError(f"llama.cpp failed: {cause.strip()}")
    return done
