"""A list of components by block, and all that follows from it: head counts, subspaces, gains and bytes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from typing import Any

from tru_py.core.model import ALIGNMENT, aligned
from tru_py.passes.common.sizing import off_super_block
from tru_py.passes.sequence.attention import ContextTable
from tru_py.passes.sequence.components.base import ComponentOf, Gain, Gains, Term
from tru_py.passes.sequence.residual import Residual
from tru_py.passes.sequence.shape import Widths
from tru_py.storage.tensors import bytes_per_weight

# Gates and `up` are exact in Q4_0, and its rounding of `down` costs less than half as many memories would.
_STORAGE = {
    **dict.fromkeys(("embedding", "unembedding", "query", "key", "value", "output"), "q8_0"),
    **dict.fromkeys(("gate", "up", "down"), "q4_0"),
}


@dataclass(frozen=True, eq=False)
class Circuit:
    """In a block, components with heads come before those with neurons, as they run."""

    blocks: Sequence[Sequence[ComponentOf]]
    shape: Widths

    def __iter__(self) -> Iterator[ComponentOf]:
        return (component for block in self.blocks for component in block)

    @cached_property
    def residual(self) -> Residual:
        return Residual(self.shape, {name for part in self for name in (*part.reads, *part.writes)})

    @property
    def heads(self) -> int:
        """A llama has as many in every block, and transformers wants them to divide the width. Some idle."""
        needed = max(sum(part.has_head for part in block) for block in self.blocks)
        return next(heads for heads in count(max(needed, 1)) if self.residual.width % heads == 0)

    @property
    def gains(self) -> Mapping[str, Gain]:
        return {name: gain for part in self for name, gain in part.gains.items()}

    @property
    def first_gains(self) -> Gains:
        return {name: gain.start for name, gain in self.gains.items()}

    @property
    def tables(self) -> Mapping[str, ContextTable]:
        return {part.name: part.table for part in self if part.table}

    @property
    def storage(self) -> Mapping[str, str]:
        return _STORAGE if self.shape.quantised else dict.fromkeys(_STORAGE, "f32")

    @property
    def fixed_neurons(self) -> int:
        """Of all blocks: those that are not memories."""
        return sum(part.neurons(replace(self.shape, neurons=0)) for part in self)

    @property
    def memories(self) -> int:
        return len(self.blocks) * self.shape.neurons - self.fixed_neurons

    def holding(self, memories: int) -> "Circuit":
        """The same with the fewest neurons that hold so many memories."""
        neurons = max(-(-(memories + self.fixed_neurons) // len(self.blocks)), self.fixed_neurons, 1)
        return replace(self, shape=replace(self.shape, neurons=off_super_block(aligned(neurons))))

    def weight_bytes(self, tokens: int, attention: str) -> float:
        size, inner = self.shape.head_size, self.heads * self.shape.head_size
        rows = dict.fromkeys(("embedding", "unembedding"), tokens)
        rows |= dict.fromkeys(("query", "key", "value", "output"), len(self.blocks) * inner)
        rows |= dict.fromkeys(("gate", "up", "down"), len(self.blocks) * self.shape.neurons)
        column = sum(number * bytes_per_weight(self.storage[name]) for name, number in rows.items())
        wedge = 4 * self.heads * (size**2 + ALIGNMENT) if attention == "clifford" else 0
        return (column + 4 * (2 * len(self.blocks) + 1)) * self.residual.width + len(self.blocks) * wedge

    def terms(self, prompt: Any, gains: Gains) -> list[Term]:
        found: list[Term] = []
        for part in self:
            found += part.terms(prompt, found, gains)
        return found
