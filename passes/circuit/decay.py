"""Decay heads: what the nodes of a prompt predict together, with weights that fall as a power of age."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.anatomy import Head
from tru_py.core.marks import marks_of
from tru_py.core.rows import summed_rows
from tru_py.core.threads import pieces
from tru_py.passes.circuit.component import Allotment, Component, Gain, Gains, Term
from tru_py.passes.circuit.power_law import CONTEXT_LENGTH, THETA, PowerLaw
from tru_py.passes.circuit.queries import NodeSolution, Queries
from tru_py.passes.circuit.table import own_gain
from tru_py.reference.forward import rope_frequencies

SHUT = (
    48.0  # what a token that a head passes over loses at the middle of the context; two thirds of it at worst
)


def _shutting(frequency: float) -> Array:
    """The query of a slow pair that scores −SHUT · cos(frequency · (age − half of the context))."""
    phase = frequency * CONTEXT_LENGTH / 2
    return -SHUT * np.array([np.cos(phase), -np.sin(phase)])


@dataclass
class Decay(Component[NodeSolution, Queries]):
    """A table that is wider than a head has several, which attend alike."""

    name: str
    table: str
    width: int
    law: PowerLaw
    gain: Gain
    closed: bool = False  # whether it answers prompts that end on the end token, or those that end on a node
    mark: str | None = None  # it reads the nodes that follow this mark, or those that follow none
    sign: int = 1

    def __post_init__(self) -> None:
        self.heads, self.gains = -(-self.width // self.law.head_size), {self.name: self.gain}
        self.reads = self.writes = (self.table,)

    def terms(self, prompt: Queries, earlier: Sequence[Term], gains: Gains) -> list[Term]:
        if prompt.closed != self.closed:
            return []
        table, weights = prompt.solution.tables[self.table], prompt.weights(self.law, self.mark)
        weights.data *= self.sign
        return [Term(self.name, self.table, summed_rows(weights, table.states), table.outputs)]

    def _scoring(self, solution: NodeSolution, allotment: Allotment) -> tuple[Array, Array]:
        """The query and the key. The slowest pair shuts out keys, and the next one shuts the whole head."""
        residual, marks = allotment.residual, list(marks_of(solution.vocabulary))
        query, key = np.zeros((2, self.law.head_size, residual.width), np.float32)
        *_, slow, slowest = rope_frequencies(THETA, self.law.head_size)
        one, start = residual.at("constant"), residual.at("start")
        answering, shut = np.append(self.law.query, _shutting(slowest)), np.zeros(len(query))
        shut[-4:-2] = _shutting(slow)
        query[:, one], key[:-2:2, one], key[:-2:2, start] = shut if self.closed else answering, 1, -1
        if "end" in residual.subspaces:
            query[:, residual.at("end")] = (answering if self.closed else shut) - query[:, one]
        if self.mark:
            key[-2, [one, start, residual.at("after") + marks.index(self.mark)]] = 1, -1, 1
            return query, key
        for flag, weight in (("end", 1), ("mark", 1), ("after", -1)):
            if flag in residual.subspaces:
                key[-2, residual[flag]] = weight
        return query, key

    def lower(self, solution: NodeSolution, gains: Gains, allotment: Allotment) -> Sequence[Head]:
        (query, key), first = self._scoring(solution, allotment), allotment.residual.at(self.table)
        nodes = f"the nodes marked {self.mark}" if self.mark else "the prompt"
        purpose = (
            f"sums {self.table} over {nodes}, by age^−{self.law.exponent:g}"
            + ", after the end token" * self.closed
        )
        for head, part in zip(allotment.heads, pieces(self.width, self.law.head_size), strict=True):
            rows, columns = np.arange(part.stop - part.start), first + np.r_[part]
            head.query[:], head.key[:] = query, key
            head.value[rows, columns] = 1 / gains[own_gain(self.table)]
            head.output[rows, columns] = self.sign * gains[self.name] * self.law.rest
        return [
            Head(*head.place, self.name, "context", purpose, self.table, self.table)
            for head in allotment.heads
        ]
