"""A decay head: what the items of a history predict together, with weights that fall as a power of age."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from tru_py.core.anatomy import Head
from tru_py.passes.sequence.components.base import Allotment, ComponentOf, Gain, Gains, Term
from tru_py.passes.sequence.histories.power_law import REST, PowerLaw
from tru_py.passes.sequence.histories.solution import HistorySolution, Queries


@dataclass(frozen=True)
class Decay(ComponentOf[HistorySolution, Queries]):
    """A table that is wider than a head has several. This one carries its columns from `first` to `stop`."""

    name: str  # of the table, its subspace and its gain
    law: PowerLaw
    first: int
    stop: int

    has_head = True

    @property
    def reads(self) -> Sequence[str]:
        return self.name, "constant"

    @property
    def writes(self) -> Sequence[str]:
        return (self.name,)

    @property
    def gains(self) -> Mapping[str, Gain]:
        return {self.name: Gain(1.0, floor=0.0, spread=0.5)}

    def terms(self, prompt: Queries, earlier: Sequence[Term], gains: Gains) -> list[Term]:
        table, part = prompt.solution.tables[self.name], slice(self.first, self.stop)
        weights = prompt.prompts.matrix(self.law.weights(prompt.prompts), len(table.states))
        outputs = np.ascontiguousarray(table.outputs[:, part])
        return [Term(self.name, self.name, weights @ table.states[:, part], outputs)]

    def lower(self, solution: HistorySolution, gains: Gains, allotment: Allotment) -> Sequence[Head]:
        residual, head, table = solution.residual, allotment.head, solution.tables[self.name]
        part, one, count = slice(self.first, self.stop), residual.at("constant"), self.stop - self.first
        span = slice(residual.at(self.name) + self.first, residual.at(self.name) + self.stop)
        allotment.embedding[:, span] = gains[self.name] * self.law.own * table.states[:, part]
        allotment.unembedding[:, span] = table.outputs[:, part]
        head.query[:, one], head.key[0::2, one] = self.law.query, 1
        head.value[:count, span], head.output[:count, span] = (
            np.eye(count),
            REST / self.law.own * np.eye(count),
        )
        purpose = f"sums columns {span.start}-{span.stop - 1} over the history, by age^−{self.law.exponent:g}"
        place = allotment.block_index, allotment.head_index
        return [Head(*place, self.name, "context", purpose, self.name, self.name)]
