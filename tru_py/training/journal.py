"""What a run leaves beside its model: a plot of its losses, and a row in the folder's registry."""

import json
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from tru_py.storage.outputs import PLOT, replacing
from tru_py.training.checkpoint import Curves

REGISTRY = ".tru-runs.jsonl"  # hidden, so that it never becomes part of a folder that is read as a corpus
_POINTS = 200


def plot_path(model: Path) -> Path:
    return model.with_suffix(".loss.png")


def plot_losses(history: Curves, trained: str, path: Path) -> None:
    """`trained` labels the training loss."""
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    if history.losses:
        runs = np.array_split(np.arange(len(history.losses)), min(_POINTS, len(history.losses)))
        losses = np.array(history.losses)
        axes.plot([run.mean() + 1 for run in runs], [losses[run].mean() for run in runs], lw=1, label=trained)
    axes.plot([c.step for c in history.checks], [c.loss for c in history.checks], "o-", label="validation")
    axes.plot(history.best.step, history.best.loss, "k*", markersize=12, label="kept")
    axes.set(xlabel="step", ylabel="loss (nats a token)")
    axes.grid(alpha=0.3)
    axes.legend()
    with replacing(path, PLOT) as scratch:
        figure.savefig(scratch, dpi=120)


def register(row: Mapping[str, Any], path: Path) -> None:
    """Append one line in one write, so that runs which end together do not mix their rows."""
    line = json.dumps({"finished": datetime.now(UTC).isoformat(timespec="seconds"), **row}, allow_nan=False)
    with path.open("ab", buffering=0) as registry:
        registry.write(f"{line}\n".encode())
