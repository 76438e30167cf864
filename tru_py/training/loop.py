"""AdamW with warm-up and cosine decay. A step depends on the state and its own number alone."""

import math
import time
from collections.abc import Callable
from pathlib import Path

import torch

from tru_py.training.batches import Split, training_batch
from tru_py.training.checkpoint import State
from tru_py.training.evaluators import Evaluator, scored
from tru_py.training.loss import Loss
from tru_py.training.network import Network
from tru_py.training.plans import RunPlan
from tru_py.training.settings import Settings

CHECKS = 8  # validations in a run, unless they would come closer than both an epoch and MIN_INTERVAL steps
MIN_INTERVAL = 100
SAVE_SECONDS = 30.0


def schedule(settings: Settings, step: int) -> float:
    """The rate at a step, as a share of the peak."""
    warm_up = max(1, min(settings.steps // 10, 200))
    if step < warm_up:
        return (step + 1) / warm_up
    floor = min(settings.final_rate / settings.rate, 1.0)
    progress = (step - warm_up) / (settings.steps - warm_up)
    return floor + (1 - floor) * (1 + math.cos(math.pi * progress)) / 2


def first_state(network: Network) -> State:
    """Only matrices decay. Tables may learn faster than the rest, and then decay no faster."""
    settings, groups = network.settings, []
    for name, weights in network.named_parameters():
        boost = settings.table_boost if name.endswith("embedding") else 1.0
        decay = settings.weight_decay / boost if weights.ndim == 2 else 0.0
        groups.append({"params": [weights], "boost": boost, "weight_decay": decay})
    fused = network.embedding.device.type != "mps"
    return State(network, torch.optim.AdamW(groups, betas=(0.9, 0.98), fused=fused))


def _step(state: State, split: Split, measure: Loss) -> bool:
    """Take one step. Where the loss or its gradient is not finite, change nothing and return False."""
    network, settings = state.network.train(), state.network.settings
    torch.manual_seed(hash((settings.seed, state.step)))
    hidden, targets = scored(network, training_batch(split, settings.batch, settings.seed, state.step))
    loss = measure(hidden, network.head, targets)
    state.optimizer.zero_grad()
    loss.backward()
    if not torch.isfinite(loss + torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)):
        return False
    for group in state.optimizer.param_groups:
        group["lr"] = settings.rate * group["boost"] * schedule(settings, state.step)
    state.optimizer.step()
    state.history.losses.append(loss.item())
    return True


def _validate(state: State, evaluator: Evaluator) -> bool:
    check = evaluator.check(state.network.eval(), state.step)
    if not math.isfinite(check.loss):
        return False
    state.history.checks.append(check)
    if state.history.best is check:
        state.best_weights = {name: w.to("cpu", copy=True) for name, w in state.network.state_dict().items()}
    return True


def fit(state: State, plan: RunPlan, split: Split, checkpoint: Path, watch: Callable[[State], None]) -> bool:
    """Train to the last step, from the checkpoint if there is one. False means a loss that was not finite."""
    steps = state.network.settings.steps
    interval = max(-(-steps // CHECKS), min(MIN_INTERVAL, -(-len(split) // state.network.settings.batch)))
    if checkpoint.exists():
        state.restore(checkpoint)
    elif not _validate(state, plan.evaluator):
        return False
    watch(state)
    saved = time.monotonic()
    while state.step < steps:
        if not _step(state, split, plan.loss):
            return False
        due = state.step % interval == 0 or state.step == steps
        if due and not _validate(state, plan.evaluator):
            return False
        if due or time.monotonic() - saved > SAVE_SECONDS:
            state.save(checkpoint)
            saved = time.monotonic()
        watch(state)
    return True
