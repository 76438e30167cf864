"""Padding a one-head model to a width that is a multiple of 32, with its logits unchanged."""

import math
from dataclasses import replace

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.model import Block, Model, aligned


def pad(model: Model) -> Model:
    """`model` has one head as wide as its residual, a tied output head and an idle feed-forward."""
    narrow, wide = model.width, aligned(model.width)
    if narrow == wide:
        return model
    share = narrow / wide  # the zeros dilute RMSNorm's mean square by this much
    # Pair i moves to slot i·stride. It keeps its frequency there under a θ that still fits an f32.
    stride = wide // narrow
    slots = np.arange(narrow) // 2 * 2 * stride + np.arange(narrow) % 2

    def norm(weights: Array) -> Array:
        return np.pad(weights, (0, wide - narrow), constant_values=1) * math.sqrt(share)

    def scoring(weights: Array) -> Array:
        padded = np.zeros((wide, wide))
        padded[slots, :narrow] = weights
        return padded

    def copying(weights: Array) -> Array:
        padded = np.eye(wide) * weights[0, 0]  # a multiple of the identity stays one
        padded[:narrow, :narrow] = weights
        return padded

    blocks = tuple(
        replace(
            Block.idle(wide, wide),
            attention_norm=norm(block.attention_norm),
            query=scoring(block.query) / math.sqrt(share),  # scores are divided by √(head size)
            key=scoring(block.key),
            value=copying(block.value),
            output=copying(block.output),
            feed_norm=norm(block.feed_norm),
        )
        for block in model.blocks
    )
    subspaces = {
        name: replace(part, stop=wide) if part.stop == narrow else part
        for name, part in model.anatomy.subspaces.items()
    }
    return replace(
        model,
        embedding=np.pad(model.embedding, ((0, 0), (0, wide - narrow))),
        blocks=blocks,
        output_norm=norm(model.output_norm),
        rope_theta=model.rope_theta ** (wide / (narrow * stride)),
        norm_epsilon=model.norm_epsilon * share,
        anatomy=replace(model.anatomy, subspaces=subspaces),
    )
