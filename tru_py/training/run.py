"""One training run, from a plan to a certified GGUF, a plot and a row in the registry."""

import hashlib
import math
import os
import time
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from tru_py.certification.build import certified_trained
from tru_py.core.compiled import Compiled, Score
from tru_py.core.errors import TruError
from tru_py.core.habits import KEY as HABITS
from tru_py.core.model import Model
from tru_py.core.progress import stage
from tru_py.reference.forward import Forward
from tru_py.reference.sampling import Sampling
from tru_py.storage.container import write_container
from tru_py.storage.llama import load
from tru_py.tokenizing.tokenizer import tokenizer_for
from tru_py.training.answers import answer_pairs, continued
from tru_py.training.checkpoint import State
from tru_py.training.datasets import Dataset
from tru_py.training.journal import REGISTRY, plot_losses, plot_path, register
from tru_py.training.loop import first_state, fit
from tru_py.training.plans import RunPlan
from tru_py.training.reports import Progress, Trained

ANSWERED = 100  # validation records whose greedy answers are graded
SAMPLE_TOKENS = 40


def _perplexity(loss: float) -> float:
    return math.exp(min(loss, 700))


def _checkpoint_path(output: Path, plan: RunPlan, dataset: Dataset) -> Path:
    """Named after all that decides the run, so that only the same run resumes from it."""
    digest = hashlib.sha256(repr((plan.network.settings, plan.lineage, plan.network.start.shape())).encode())
    digest.update(f"{dataset.read.digest}{dataset.valid_digest}{len(dataset.valid_pairs)}".encode())
    digest.update(dataset.valid[0].ids.tobytes())
    digest.update(plan.start.checksum.encode() if plan.start else b"")
    return output.with_name(f"{output.name}.{digest.hexdigest()[:8]}.checkpoint")


def _sample(model: Model, dataset: Dataset) -> str:
    """A continuation of the first validation prompt, or of the validation text's first tokens."""
    tokenizer = tokenizer_for(model.vocabulary)
    pairs = dataset.valid_pairs
    prompt = tokenizer.prompt(pairs[0].prompt) if pairs else dataset.valid[0].ids[0, :8]
    drawn = continued(Forward(model, np.float32), prompt, SAMPLE_TOKENS, Sampling())
    return tokenizer.decode([*prompt[-16:], *drawn])


def _watcher(
    plan: RunPlan, dataset: Dataset, watch: Callable[[Progress], None] | None
) -> Callable[[State], None]:
    def report(state: State) -> None:
        if watch is None:
            return
        losses, check = state.history.losses, state.history.checks[-1]
        progress = Progress(
            state.step, plan.network.settings.steps, float(np.mean(losses[-20:])) if losses else None
        )
        if check.step == state.step:
            sample = _sample(plan.result(check)[0], dataset) if check.step else None
            progress = replace(progress, perplexity=_perplexity(check.loss), sample=sample)
        watch(progress)

    return report


def _score(plan: RunPlan, dataset: Dataset, state: State) -> Score:
    data = "the held-back part of the input" if dataset.valid_digest is None else "the validation file"
    data += ", answers only" if dataset.valid_pairs else ""
    data += ", with the start compiled again without it" if plan.stand_in else ""
    first, best = state.history.checks[0], state.history.best
    return Score("perplexity", _perplexity(best.loss), {"before training": _perplexity(first.loss)}, data)


def _write_best(plan: RunPlan, dataset: Dataset, state: State, output: Path) -> Model:
    plan.network.load_state_dict(state.best_weights)
    model, lineage = plan.result(state.history.best)
    training = {
        "method": plan.method,
        "sft": bool(dataset.valid_pairs),
        **asdict(plan.network.settings),
        "best_step": state.history.best.step,
        "validation_digest": dataset.valid_digest,
        "lineage": asdict(lineage),
    }
    # A start's defaults suit its own logits, and training saw histories as plain lists.
    model = replace(model, sampling={}, vocabulary=model.vocabulary.without(HABITS))
    trained = Compiled(model, scores=(_score(plan, dataset, state),))
    start = None if plan.start is None else plan.start.container
    with stage("certificate"):
        container = certified_trained(trained, dataset.read, training, start)
    write_container(container, output)
    return model


def _stop(plan: RunPlan, dataset: Dataset, state: State, output: Path) -> TruError:
    """Keep the best state of a run that has diverged, but not in place of an earlier model."""
    if not state.history.checks:
        return TruError("the start gives a loss that is not finite")
    kept = output.with_suffix(f".stopped{output.suffix}") if output.exists() else output
    _write_best(plan, dataset, state, kept)
    return TruError(
        f"the loss stopped being finite after step {state.step}; the best model so far, of step "
        f"{state.history.best.step}, is in {kept}; try a lower --rate"
    )


def run(plan: RunPlan, dataset: Dataset, output: Path, watch: Callable[[Progress], None] | None) -> Trained:
    began, state = time.perf_counter(), first_state(plan.network)
    checkpoint = _checkpoint_path(output, plan, dataset)
    with stage("train"):
        finished = fit(state, plan, dataset.train, checkpoint, _watcher(plan, dataset, watch))
    if not finished:
        raise _stop(plan, dataset, state, output)
    model = _write_best(plan, dataset, state, output)
    answers = None
    if dataset.valid_pairs:
        with stage("answering"):
            answers = answer_pairs(load(output), dataset.valid_pairs, ANSWERED)
    plot, registry = plot_path(output), output.with_name(REGISTRY)
    plot_losses(state.history, "training, tower alone" if plan.method == "tower" else "training", plot)
    trained = Trained(
        output=os.fspath(output),
        method=plan.method,
        settings=plan.network.settings,
        device=plan.network.embedding.device.type,
        counts=dataset.read.counts,
        notes=(*dataset.read.notes, *dataset.unknown_notes()),
        shape=model.shape(),
        trained_parameters=sum(weights.numel() for weights in plan.network.parameters()),
        bytes=output.stat().st_size,
        best_step=state.history.best.step,
        score=_score(plan, dataset, state),
        curve=tuple((check.step, _perplexity(check.loss)) for check in state.history.checks),
        gains=state.history.best.gains,
        answers=answers,
        seconds=round(time.perf_counter() - began, 1),
        plot=os.fspath(plot),
        registry=os.fspath(registry),
    )
    register(
        {"input": dataset.read.digest, "start": plan.start and plan.start.checksum, **asdict(trained)},
        registry,
    )
    checkpoint.unlink(missing_ok=True)
    return trained
