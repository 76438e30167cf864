"""Flags: the coordinates that say what sort of token this is, and which mark came before it."""

from collections.abc import Sequence

import numpy as np

from tru_py.core.anatomy import Head
from tru_py.core.marks import PREVIOUS_MARK, marks_of
from tru_py.passes.circuit.component import Allotment, Component, Gains
from tru_py.passes.circuit.power_law import THETA
from tru_py.passes.circuit.queries import NodeSolution, Queries
from tru_py.passes.circuit.residual import Group
from tru_py.passes.circuit.rope import attend_back
from tru_py.reference.forward import rope_frequencies


def mark_flags(marks: Sequence[str]) -> Group:
    """An "after" is −1, so that a key can take it from the constant with weights of one sign."""
    parts = {"mark": "1 for each mark, at its own token", "after": "−1 for each mark, at the node after it"}
    return {name: (len(marks), purpose) for name, purpose in parts.items() if marks}


class Flags(Component[NodeSolution, Queries]):
    name = "flags"
    writes = ("constant", "start")

    def lower(self, solution: NodeSolution, gains: Gains, allotment: Allotment) -> Sequence[Head]:
        vocabulary, residual, embedding = solution.vocabulary, allotment.residual, allotment.embedding
        embedding[:, residual.at("constant")] = embedding[vocabulary.start, residual.at("start")] = 1
        if "end" in residual.subspaces:
            embedding[vocabulary.end, residual.at("end")] = 1
        for index, token in enumerate(marks_of(vocabulary).values()):
            embedding[token, residual.at("mark") + index] = 1
        return ()


class PreviousMark(Component[NodeSolution, Queries]):
    name = PREVIOUS_MARK
    heads = 1
    reads, writes = ("mark",), ("after",)

    def lower(self, solution: NodeSolution, gains: Gains, allotment: Allotment) -> Sequence[Head]:
        residual, (head,), identity = (
            allotment.residual,
            allotment.heads,
            np.eye(len(marks_of(solution.vocabulary))),
        )
        attend_back(head, residual, 1, rope_frequencies(THETA, len(head.query))[:-1])
        head.value[: len(identity), residual["mark"]] = identity
        head.output[: len(identity), residual["after"]] = -identity
        purpose = "tells a node which mark came before it"
        return [Head(*head.place, self.name, "context", purpose, "mark", "after")]
