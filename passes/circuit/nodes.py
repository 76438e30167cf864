"""The circuit of a model of nodes or items: tables for the last one, and decay heads over the rest."""

from collections.abc import Sequence
from dataclasses import dataclass

from tru_py.core.marks import marks_of
from tru_py.core.model import ALIGNMENT, aligned
from tru_py.core.vocabulary import Vocabulary
from tru_py.passes.circuit.circuit import Circuit, stored_as
from tru_py.passes.circuit.component import Component
from tru_py.passes.circuit.flags import Flags, PreviousMark, mark_flags
from tru_py.passes.circuit.power_law import CONTEXT_LENGTH, THETA
from tru_py.passes.circuit.residual import Group, Residual, in_groups
from tru_py.passes.common.sizing import SUPER_BLOCK

START: Group = {"start": (1, "marks the start token, where attention rests")}
END: Group = {"end": (1, "marks the end token, and carries the prior after it")}


@dataclass(frozen=True)
class NodeShape:
    rank: int  # of the topics
    code_width: int
    second_width: int  # of the nodes' own codes, or 0
    storage: str  # of the embedding and the output head

    @property
    def head_size(self) -> int:
        """A larger head follows a power law more closely."""
        return next(size for size in (128, 64, 32) if max(self.rank, self.code_width) >= size)


def node_circuit(
    vocabulary: Vocabulary, shape: NodeShape, parts: Sequence[Component], groups: Sequence[Group]
) -> Circuit:
    """A flag that carries a prior needs its own group, whose quantised block then stores it as f16 would.

    Marks need a block before the one that reads them.
    """
    marks = list(marks_of(vocabulary))
    flags = {"constant": (1, "stands in for every bias, and carries the prior"), **mark_flags(marks)}
    subspaces = in_groups([*groups, flags if START in groups else {**flags, **START}])
    blocks = [[Flags(), PreviousMark()], parts] if marks else [[Flags(), *parts]]
    # A block of a head's weights holds one magnitude, which Q4_0 stores as well as f16 does.
    storage = stored_as(shape.storage, *["f32" if shape.storage == "f32" else "q4_0"] * 2)
    least = aligned(max(part.stop for part in subspaces.values()))
    circuits = [
        Circuit(blocks, Residual(subspaces, width), shape.head_size, THETA, CONTEXT_LENGTH, storage)
        for width in range(least, least + 8 * ALIGNMENT, ALIGNMENT)
        if width % SUPER_BLOCK
    ]
    return min(circuits, key=lambda circuit: circuit.weight_bytes(len(vocabulary), "dot"))
