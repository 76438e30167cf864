"""Weights to start training from."""

from dataclasses import replace

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.model import Block, Model
from tru_py.core.vocabulary import Vocabulary
from tru_py.core.wedge import FIRST_BLEND, pair_wedge, unfolded
from tru_py.training.settings import Shape

SPREAD = 0.02  # the standard deviation of a fresh weight
Random = np.random.Generator


def noise(random: Random, *shape: int, spread: float = SPREAD) -> Array:
    return spread * random.standard_normal(shape, np.float32)


def fresh_block(shape: Shape, attention_width: int, random: Random, writing: float) -> Block:
    """A block of noise. `writing` is the spread of the two matrices that add to the residual."""
    idle = Block.idle(shape.width, attention_width, shape.units)
    spreads = dict.fromkeys(("query", "key", "value", "gate", "up"), SPREAD) | {
        "output": writing,
        "down": writing,
    }
    weights = {name: noise(random, *getattr(idle, name).shape, spread=s) for name, s in spreads.items()}
    return Block(**{**vars(idle), **weights})


def with_fresh_wedges(model: Model, attention: str, random: Random) -> Model:
    """W from N(0, 0.02²) and α at 0.5. They are drawn last, so all kinds of attention share the rest."""
    if attention == "dot":
        return model

    def wedged(block: Block) -> Block:
        free = noise(random, model.heads, model.head_size, model.head_size)
        blend = np.full(model.heads, FIRST_BLEND, np.float32)
        return replace(block, wedge=free - free.swapaxes(1, 2), blend=blend)

    return replace(model, blocks=tuple(map(wedged, model.blocks)))


def fresh_model(vocabulary: Vocabulary, shape: Shape, attention: str, random: Random) -> Model:
    writing = SPREAD / (2 * shape.blocks) ** 0.5
    model = Model(
        vocabulary=vocabulary,
        embedding=noise(random, len(vocabulary), shape.width),
        blocks=tuple(fresh_block(shape, shape.width, random, writing) for _ in range(shape.blocks)),
        output_norm=np.ones(shape.width, np.float32),
        unembedding=None,
        heads=shape.heads,
        rope_theta=1e4,
        norm_epsilon=1e-6,
        context_length=shape.context,
    )
    return with_fresh_wedges(model, attention, random)


def with_wedges(model: Model, attention: str) -> Model:
    """The same logits, with the weights that this attention trains. α = 0 doubles W_Q, which is exact."""
    if model.is_clifford or attention == "dot":
        return model
    zero = pair_wedge(np.zeros((model.heads, model.head_size // 2)))
    return replace(model, blocks=tuple(unfolded(block, zero, blend=0) for block in model.blocks))


def awakened(model: Model, units: int, random: Random) -> Model:
    """The same logits, with at least `units` neurons a block and none that a gradient could never reach."""

    def wake(block: Block) -> Block:
        added = max(units - len(block.gate), 0)
        gate, up = (np.pad(weights, ((0, added), (0, 0))) for weights in (block.gate, block.up))
        down = np.pad(block.down, ((0, 0), (0, added)))
        idle = ~down.any(axis=0)
        gate[idle], up[idle] = noise(random, 2, idle.sum(), model.width, spread=model.width**-0.5)
        return replace(block, gate=gate, up=up, down=down)

    return replace(model, blocks=tuple(map(wake, model.blocks)))
