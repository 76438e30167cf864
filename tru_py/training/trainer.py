"""`tru train`: from its options to a run."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from tru_py.core.aliases import PathLike
from tru_py.core.errors import TruError
from tru_py.reading.inputs import listed
from tru_py.reading.request import Reading
from tru_py.storage.outputs import GGUF, PLOT, check_output
from tru_py.training.datasets import DataRequest, pair_dataset, text_dataset
from tru_py.training.lineage import read_start
from tru_py.training.reports import Progress, Trained
from tru_py.training.settings import DEFAULT_PRESET, PRESETS

EPOCHS = 4  # by default, within these bounds on the steps
STEP_BOUNDS = (200, 10_000)
RECORDS = 16  # a step, by default: a record is far shorter than a window


def _check_call(init: PathLike | None, preset: str | None, tokenizer: PathLike | None) -> None:
    if missing := [name for name in ("torch", "safetensors", "matplotlib") if find_spec(name) is None]:
        raise TruError(
            f"training needs {' and '.join(missing)}: install tru-py with its extra, tru-py[train]"
        )
    if init is not None and (preset is not None or tokenizer is not None):
        raise TruError("--init keeps its model's shape and tokenizer, so it takes no --preset or --tokenizer")
    if preset not in (None, *PRESETS):
        raise TruError(f"preset must be one of {', '.join(PRESETS)}, not {preset!r}")


def train(
    inputs: Any,
    output: PathLike,
    *,
    init: PathLike | None = None,
    valid: PathLike | None = None,
    steps: int | None = None,
    preset: str | None = None,
    attention: str | None = None,
    sft: bool = False,
    tokenizer: PathLike | None = None,
    format: str | None = None,
    encoding: str | None = None,
    text_field: str | None = None,
    batch: int | None = None,
    rate: float | None = None,
    dropout: float | None = None,
    embedding_dropout: float | None = None,
    weight_decay: float | None = None,
    seed: int = 0,
    device: str = "auto",
    where: str | Sequence[str] = (),
    include: str | Sequence[str] = (),
    exclude: str | Sequence[str] = (),
    no_ignore: bool = False,
    watch: Callable[[Progress], None] | None = None,
) -> Trained:
    """Train on `inputs`, a path or a list of paths, and write the best model to the GGUF file `output`.

    The options are those of `tru train`. The same call resumes a run that was killed. `watch` gets the
    progress after each step.
    """
    _check_call(init, preset, tokenizer)
    from tru_py.training.devices import choose_device, repeatable
    from tru_py.training.journal import plot_path
    from tru_py.training.plans import from_scratch, from_start, preset_for
    from tru_py.training.run import run

    sources = listed(inputs)
    check_output(output, GGUF, [*sources, valid, init, tokenizer])
    check_output(plot_path(Path(output)), PLOT)
    start, hardware = None if init is None else read_start(init), choose_device(device)
    chosen = PRESETS[preset or DEFAULT_PRESET] if start is None else preset_for(start)
    batch = RECORDS if sft and batch is None else batch
    given: dict[str, Any] = {"steps": steps, "attention": attention, "batch": batch, "rate": rate}
    given |= {"dropout": dropout, "table_dropout": embedding_dropout, "weight_decay": weight_decay}
    settings = replace(chosen.settings, seed=seed, **{name: v for name, v in given.items() if v is not None})
    patterns = tuple(listed(where)), tuple(listed(include)), tuple(listed(exclude))
    named = os.fspath(tokenizer) if tokenizer else chosen.tokenizer
    reading = Reading(format, named, None, encoding, text_field, *patterns, no_ignore, whole_words=True)
    vocabulary = None if start is None else start.model.vocabulary
    request = DataRequest(sources, valid, reading, output, chosen.shape.context, vocabulary)
    dataset = pair_dataset(request) if sft else text_dataset(request)
    if steps is None:
        steps = EPOCHS * len(dataset.train) // settings.batch
        settings = replace(settings, steps=min(max(steps, STEP_BOUNDS[0]), STEP_BOUNDS[1]))
    with repeatable(hardware):
        if start is None:
            plan = from_scratch(dataset, chosen.shape, settings, hardware)
        else:
            plan = from_start(start, dataset, chosen.shape, settings, hardware)
        return run(plan, dataset, Path(output), watch)
