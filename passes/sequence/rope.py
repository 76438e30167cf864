"""RoPE: how a head's pairs are shared out between offsets, fading and content."""

import numpy as np

from tru_py.core.aliases import Array
from tru_py.passes.sequence import identity

FADING_FREQUENCY = 1 / 800  # radians a token: under half a turn over the context, so a fade never turns back


def fading_pair(head_size: int) -> int:
    """The pair that turns at FADING_FREQUENCY. It and the faster ones mark out an offset."""
    return head_size // 16


THETA = FADING_FREQUENCY**-8  # which puts that frequency an eighth of the way through the pairs


def first_still(head_size: int) -> int:
    """The coordinate from which pairs turn by under 0.004 radians over the context, and can hold content."""
    return head_size // 4


def match_widths(head_size: int) -> list[int]:
    """How much of an id each of a retriever's two matches compares; a salience needs a place too."""
    room = head_size - first_still(head_size) - 1 - identity.WIDTH
    return [identity.WIDTH, min(room, identity.WIDTH)]


def faded(distances: Array) -> Array:
    """The distance as the fading pair measures it: linear at first, then levelling off."""
    return (np.sin(FADING_FREQUENCY * distances) / FADING_FREQUENCY).astype(np.float32)
