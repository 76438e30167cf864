"""Memory: one feed-forward unit for each context, which fires when all its ids match and is silent else."""

from collections.abc import Sequence

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.anatomy import Units
from tru_py.core.model import Block
from tru_py.passes.sequence import identity
from tru_py.passes.sequence.circuit import Circuit
from tru_py.passes.sequence.residual import Residual

# A gate is this on a match, and its negative or less otherwise. With 127 in it, Q8_0 stores gates exactly.
MARGIN = 127 / 2


def fill_memories(blocks: Sequence[Block], circuit: Circuit, predictions: Array) -> list[Units]:
    """Each unit writes what its state predicts beyond its parent."""
    contexts, residual, runs = circuit.contexts, Residual(circuit.plan), []
    distance, capacity = identity.least_distance(contexts.tokens), len(blocks[0].gate)
    codes = circuit.identities * np.float32(MARGIN / distance)
    for level, spellings in zip(contexts.levels[1:], contexts.spellings()[1:], strict=True):
        length = spellings.shape[1]
        for index, block in enumerate(blocks):
            first = contexts.tokens + index * capacity  # the state of this block's first unit
            states = np.arange(max(level.start, first), min(level.stop, first + capacity))
            if not len(states):
                continue
            units = slice(int(states[0] - first), int(states[-1] + 1 - first))
            for back in range(length):
                block.gate[units, residual.back(back)] = codes[spellings[states - level.start, back]]
            block.gate[units, residual.one] = MARGIN * (1 - length * identity.WIDTH / distance)
            block.up[units, residual.one] = 1 / MARGIN
            added = predictions[states] - predictions[contexts.parents[states]]
            block.down[residual.span("prediction"), units] = added.T
            purpose = f"one unit for each remembered context of {length} tokens"
            runs.append(Units(index, units.start, units.stop, f"{length}-token memory", purpose))
    return runs
