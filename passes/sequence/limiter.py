"""The limiter: feed-forward units that clip what retrieval copied.

Without it a token's lift would grow with each repeat of it, until nothing else could follow.
"""

import numpy as np

from tru_py.core.anatomy import Units
from tru_py.core.model import Block
from tru_py.passes.sequence.residual import COPY_TARGET, Residual

STEEPNESS = 64.0  # the gate at 0 is minus this, so SiLU is a ramp that starts at the limit


def fill_limiters(block: Block, residual: Residual, limit: float) -> Units:
    """The last units of the last block: two for each copy coordinate, which take away its excess."""
    units = slice(len(block.gate) - residual.plan.limiters, len(block.gate))
    sides = np.vstack([np.eye(residual.plan.copy_width), -np.eye(residual.plan.copy_width)])
    block.gate[units, residual.copy] = sides * STEEPNESS / limit
    block.gate[units, residual.one] = -STEEPNESS
    block.up[units, residual.one] = 1 / STEEPNESS
    block.down[residual.copy, units] = -COPY_TARGET * limit * sides.T
    return Units(1, units.start, units.stop, "limiter", "takes back what retrieval copied beyond its limit")
