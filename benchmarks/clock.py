"""Timing a command, with its peak memory."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

TRU = Path(sys.executable).with_name("tru")


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_bytes: int
    output: str


def timed(command: Sequence[Any], environment: dict[str, str] | None = None) -> Run:
    """Run a command to its end. GNU time starts it, since a child of this process would inherit its peak."""
    with tempfile.NamedTemporaryFile("r") as report:
        whole = list(map(str, ["time", "-f", "%M", "-o", report.name, *command]))
        began = time.perf_counter()
        done = subprocess.run(whole, capture_output=True, env=os.environ | (environment or {}), check=False)
        seconds = time.perf_counter() - began
        if done.returncode:
            sys.exit(f"{command[0]} failed:\n{done.stderr.decode(errors='replace')[-2000:]}")
        return Run(seconds, 1024 * int(report.read()), done.stdout.decode(errors="replace"))


def print_table(rows: Sequence[dict[str, Any]]) -> None:
    """As Markdown, with a column for every key."""
    columns = list(dict.fromkeys(key for row in rows for key in row))
    for cells in (columns, ["---"] * len(columns), *([row.get(key, "") for key in columns] for row in rows)):
        print(
            "| "
            + " | ".join(f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in cells)
            + " |"
        )
    print(flush=True)
