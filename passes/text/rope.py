"""RoPE: how a head's pairs are shared out between offsets, fading and content."""

import numpy as np

from tru_py.core.aliases import Array
from tru_py.passes.circuit.component import HeadWeights

FADING_FREQUENCY = 1 / 800  # radians a token: under half a turn over the context, so a fade never turns back
THETA = FADING_FREQUENCY**-8  # which puts that frequency an eighth of the way through the pairs


def fading_pair(head_size: int) -> int:
    """The pair that turns at FADING_FREQUENCY. It and the faster ones mark out an offset."""
    return head_size // 16


def first_still(head_size: int) -> int:
    """The coordinate from which pairs turn by under 0.004 radians over the context, and can hold content."""
    return head_size // 4


def faded(distances: Array) -> Array:
    """The distance as the fading pair measures it: linear at first, then levelling off."""
    return (np.sin(FADING_FREQUENCY * distances) / FADING_FREQUENCY).astype(np.float32)


def fade(head: HeadWeights, constant: int, rate: float) -> int:
    """Score −rate·sin(ω·distance)/ω, from a query at a right angle to the key. Returns the key's row."""
    row = 2 * fading_pair(len(head.query))
    head.query[row + 1, constant], head.key[row, constant] = rate / FADING_FREQUENCY, 1
    return row
