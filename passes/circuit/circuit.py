"""A list of components by block, and all that follows from it: head counts, gains and bytes."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass
from itertools import count
from typing import Any

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.model import ALIGNMENT, aligned
from tru_py.passes.circuit.component import Component, Gain, Gains, Term
from tru_py.passes.circuit.residual import Residual
from tru_py.passes.common.sizing import off_super_block
from tru_py.storage.tensors import bytes_per_weight

TABLES, ATTENTION, FEED_FORWARD = (
    ("embedding", "unembedding"),
    ("query", "key", "value", "output"),
    ("gate", "up", "down"),
)


def stored_as(tables: str, attention: str, feed_forward: str) -> dict[str, str]:
    kinds = ((TABLES, tables), (ATTENTION, attention), (FEED_FORWARD, feed_forward))
    return {name: kind for names, kind in kinds for name in names}


def limits(gains: Mapping[str, Gain]) -> Array:
    """(3, gains): their starts, floors and spreads."""
    return np.array([astuple(gain) for gain in gains.values()]).T


@dataclass(frozen=True, eq=False)
class Circuit:
    """In a block, components with heads come before those with neurons, as they run."""

    blocks: Sequence[Sequence[Component]]
    residual: Residual
    head_size: int
    rope_theta: float
    context_length: int
    storage: Mapping[str, str]

    def __post_init__(self) -> None:
        names, gains = Counter(part.name for part in self), Counter(name for p in self for name in p.gains)
        faults = [f"two components share the name {name}" for name, uses in names.items() if uses > 1]
        faults += [f"two components declare the gain {name}" for name, uses in gains.items() if uses > 1]
        used = {name for part in self for name in (*part.reads, *part.writes)}
        faults += [f"there is no subspace {name}" for name in used - self.residual.subspaces.keys()]
        writers = Counter(name for part in self for name in part.writes if name in self.residual.exclusive)
        faults += [f"one component alone may write {name}" for name, uses in writers.items() if uses > 1]
        for block in self.blocks:
            if any(part.heads for at, one in enumerate(block) if one.neurons for part in block[at + 1 :]):
                faults.append("a head follows the neurons of its block")
        if faults:
            raise ValueError("; ".join(faults))

    def __iter__(self) -> Iterator[Component]:
        return (component for block in self.blocks for component in block)

    @property
    def heads(self) -> int:
        """A llama has as many in every block, and transformers wants them to divide the width. Some idle."""
        needed = max(1, *(sum(part.heads for part in block) for block in self.blocks))
        return next(heads for heads in count(needed) if self.residual.width % heads == 0)

    @property
    def neurons(self) -> int:
        """In every block."""
        return off_super_block(
            aligned(max(1, *(sum(part.neurons for part in block) for block in self.blocks)))
        )

    @property
    def gains(self) -> Mapping[str, Gain]:
        return {name: gain for part in self for name, gain in part.gains.items()}

    @property
    def first_gains(self) -> Gains:
        return {name: gain.start for name, gain in self.gains.items()}

    def weight_bytes(self, tokens: int, attention: str) -> float:
        blocks = len(self.blocks)
        rows = dict.fromkeys(TABLES, tokens) | dict.fromkeys(ATTENTION, blocks * self.heads * self.head_size)
        rows |= dict.fromkeys(FEED_FORWARD, blocks * self.neurons)
        column = sum(number * bytes_per_weight(self.storage[name]) for name, number in rows.items())
        wedge = 4 * self.heads * (self.head_size**2 + ALIGNMENT) if attention == "clifford" else 0
        return (column + 4 * (2 * blocks + 1)) * self.residual.width + blocks * wedge

    def terms(self, prompt: Any, gains: Gains) -> list[Term]:
        found: list[Term] = []
        for part in self:
            found += part.terms(prompt, found, gains)
        return found
