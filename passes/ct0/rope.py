"""RoPE for ct0: θ, and what rotation does to the attention on the previous token."""

from dataclasses import replace
from typing import Any

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.model import Model
from tru_py.reference.forward import BlockTrace, Forward

THETA = 1e6


def back_mass(model: Model, prompts: Array, rotation: bool = True) -> float:
    """The last position's attention on the one before it, averaged over prompts, layers and heads."""
    used, ids = np.unique(prompts, return_inverse=True)
    trace: list[BlockTrace] = []
    few = replace(model, embedding=model.embedding[used], unembedding=None)  # no logits are needed
    Forward(few, rotation=rotation).residual(ids.reshape(prompts.shape), trace=trace)
    return float(np.mean([block.attention[:, :, -1, -2] for block in trace]))


def rope_figures(model: Model, links: Array) -> dict[str, Any]:
    """θ and back-mass on `links`, (count, 2) token ids, each run as a prompt of its own."""
    return {
        "theta": model.rope_theta,
        "back_mass": back_mass(model, links),
        "back_mass_without_rotation": back_mass(model, links, rotation=False),
    }
