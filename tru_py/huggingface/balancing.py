"""The same function, in weights that suit 16-bit floats and Adam.

Adam moves every weight by about its rate, whatever the weight's size. So a matrix that is small beside its
partner, or that writes to a faint part of the residual, would be ruined in a few steps.
"""

from dataclasses import replace

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.model import Block, Model

_LARGEST_NORM = 2.0**15  # the largest power of two in f16
_LARGEST_EMBEDDING = 2.0**10  # which leaves the residual 64 times that in f16


def _power_of_two(values: Array | float) -> Array:
    """The nearest to each magnitude, and 1 for a zero."""
    return np.exp2(np.rint(np.log2(np.where(values == 0, 1, np.abs(values)))))


def _split(norm: Array) -> tuple[Array, Array]:
    """A norm's weights as powers of two, which no float type rounds, and what its readers must make up."""
    kept = np.minimum(_power_of_two(norm), _LARGEST_NORM)
    return kept, norm / kept


def _evening(large: Array, small: Array) -> Array:
    """The factor to move from one matrix of a product to the other, so that their peaks are alike."""
    return _power_of_two(np.sqrt(np.abs(large).max() / (np.abs(small).max() or np.inf)))


def _block(block: Block, scale: float) -> Block:
    (attention_norm, attention), (feed_norm, feed) = _split(block.attention_norm), _split(block.feed_norm)
    query, key, value = block.query * attention, block.key * attention, block.value * attention
    to_key = _evening(query, key)
    return Block(
        attention_norm=attention_norm,
        query=query / to_key,
        key=key * to_key,
        value=value,
        output=block.output * scale,
        feed_norm=feed_norm,
        gate=block.gate * feed,
        up=block.up * feed,
        down=block.down * scale,
    )


def balanced(model: Model) -> Model:
    """Only a compiled residual is scaled up. One trained from scratch has sizes that suit Adam."""
    room = float(_power_of_two(_LARGEST_EMBEDDING / (np.abs(model.embedding).max() or np.inf)))
    untied = model.unembedding is not None
    scale = max(room, 1.0) if untied and "constant" in model.anatomy.subspaces else 1.0
    if untied:
        output_norm, rest = _split(model.output_norm)
        model = replace(model, output_norm=output_norm, unembedding=model.output_head * rest)
    return replace(
        model,
        embedding=model.embedding * scale,
        blocks=tuple(_block(block, scale) for block in model.blocks),
        norm_epsilon=model.norm_epsilon * scale**2,
    )
