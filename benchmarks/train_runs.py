"""What the training benchmarks share: runs side by side, and the CPU's pace."""

import argparse
import multiprocessing
import statistics
import tempfile
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import tru_py


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="the data folder, which holds text/")
    parser.add_argument("--device", default="cpu", help="where the models train")
    parser.add_argument("--jobs", type=int, default=1, help="runs side by side")
    return parser


def device_name(device: str) -> str:
    import torch

    return (
        torch.cuda.get_device_name() if device == "cuda" else f"{device}, {torch.get_num_threads()} threads"
    )


def side_by_side(function: Callable[..., Any], calls: Iterable[tuple[Any, ...]], jobs: int) -> list[Any]:
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn")) as pool:
        return [future.result() for future in [pool.submit(function, *call) for call in calls]]


@dataclass(frozen=True)
class Pace:
    """Seconds on the CPU."""

    fixed: float  # reading, setting up, the first validation, the certificate and the files
    step: float
    validation: float  # with its sample and checkpoint

    def seconds(self, steps: int, validations: int) -> float:
        return self.fixed + steps * self.step + validations * self.validation


def measure_pace(corpus: Path, steps: int, **options: Any) -> Pace:
    """From a short run, which validates at its ends only."""
    times: list[float] = []
    with tempfile.TemporaryDirectory() as folder:
        began, output = time.perf_counter(), Path(folder, "model.gguf")
        tru_py.train(
            corpus,
            output,
            steps=steps,
            device="cpu",
            watch=lambda _: times.append(time.perf_counter()),
            **options,
        )
        total = time.perf_counter() - began
    *plain, last = (later - earlier for earlier, later in pairwise(times))
    step = statistics.median(plain)
    return Pace(total - (steps - 1) * step - last, step, last - step)
