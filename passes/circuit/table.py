"""A table: a row for each node in the embedding, and one in the output head. Decay heads read it too."""

from collections.abc import Sequence

import numpy as np

from tru_py.core.anatomy import Head
from tru_py.core.threads import each, pieces
from tru_py.passes.circuit.component import Allotment, Component, Gain, Gains, Term
from tru_py.passes.circuit.power_law import LEAST_OWN
from tru_py.passes.circuit.queries import NodeSolution, Queries

FAINT = Gain(LEAST_OWN, LEAST_OWN, spread=1e-6)  # of a table that is there for heads alone


def own_gain(table: str) -> str:
    return f"{table} of the last"


class Table(Component[NodeSolution, Queries]):
    """The last node's row stays in the stream, at the size `own`."""

    def __init__(self, subspace: str, own: Gain) -> None:
        self.subspace, self.name, self.writes = subspace, own_gain(subspace), (subspace,)
        self.gains = {self.name: own}

    def terms(self, prompt: Queries, earlier: Sequence[Term], gains: Gains) -> list[Term]:
        table = prompt.solution.tables[self.subspace]
        return (
            []
            if prompt.closed
            else [Term(self.name, self.subspace, table.states[prompt.last], table.outputs)]
        )

    def lower(self, solution: NodeSolution, gains: Gains, allotment: Allotment) -> Sequence[Head]:
        table, span, vocabulary = (
            solution.tables[self.subspace],
            allotment.residual[self.subspace],
            solution.vocabulary,
        )

        def fill(rows: slice) -> None:
            np.multiply(table.states[rows], np.float32(gains[self.name]), out=allotment.embedding[rows, span])
            allotment.unembedding[rows, span] = table.outputs[rows]

        each(fill, pieces(len(vocabulary), 4096))
        allotment.embedding[: vocabulary.nodes.start, span] = 0
        return ()
