"""Choosing a device, and making it repeat its results."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from tru_py.core.errors import TruError
from tru_py.training.settings import DEVICES


def choose_device(name: str) -> torch.device:
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if name not in DEVICES:
        raise TruError(f"device must be one of {', '.join(DEVICES)}, not {name!r}")
    if name == "auto":
        name = next(kind for kind, there in present.items() if there)
    if not present[name]:
        raise TruError(f"torch finds no {name} device here")
    return torch.device(name)


@contextmanager
def repeatable(device: torch.device) -> Iterator[None]:
    """On CUDA, use TF32 products, and kernels that sum in a fixed order so that a run can be repeated."""
    before = torch.are_deterministic_algorithms_enabled(), torch.get_float32_matmul_precision()
    if device.type == "cuda":
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
        torch.use_deterministic_algorithms(True)
        torch.set_float32_matmul_precision("high")
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise TruError(f"the {device.type} device is out of memory; try a smaller --batch") from error
    finally:
        if device.type == "cuda":
            torch.use_deterministic_algorithms(before[0])
            torch.set_float32_matmul_precision(before[1])
