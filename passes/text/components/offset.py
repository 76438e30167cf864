"""An offset head: it brings the id of the token a fixed distance back, and what that token predicts."""

from collections.abc import Sequence

import numpy as np

from tru_py.core.anatomy import Head
from tru_py.passes.circuit.component import Allotment, Component, Gain, Gains, Term
from tru_py.passes.circuit.rope import attend_back
from tru_py.passes.text import rope
from tru_py.passes.text.components.context import fill_table
from tru_py.passes.text.prompt import Prompt
from tru_py.passes.text.shape import back
from tru_py.passes.text.solving.regression import ContextTable
from tru_py.passes.text.solving.solution import Solution
from tru_py.reference.forward import rope_frequencies


class OffsetHead(Component[Solution, Prompt]):
    """Without a `rate` it has no table, and brings the id alone."""

    heads = 1
    reads = ("token", "prediction")

    def __init__(self, offset: int, rate: float | None = None, gain: float = 1.0) -> None:
        self.offset, self.name, self.writes = offset, f"offset {offset}", (back(offset), "prediction")
        self.table = None if rate is None else ContextTable(offset, 0.0, rate)
        self.gains = {self.name: Gain(gain)} if self.table else {}

    def terms(self, prompt: Prompt, earlier: Sequence[Term], gains: Gains) -> list[Term]:
        if not self.table:
            return []
        rows = prompt.solution.table_rows[self.name][prompt.recent[prompt.queries, self.offset]]
        return [Term(self.name, "prediction", rows, prompt.solution.outputs)]

    def lower(self, solution: Solution, gains: Gains, allotment: Allotment) -> Sequence[Head]:
        residual, (head,), bits = allotment.residual, allotment.heads, solution.ids.shape[1]
        fast = rope_frequencies(rope.THETA, len(head.query))[: rope.fading_pair(len(head.query)) + 1]
        attend_back(head, residual, self.offset, fast)
        head.value[-bits:, residual["token"]] = np.eye(bits)
        head.output[-bits:, residual[back(self.offset)]] = np.eye(bits)
        purpose = f"brings the id of the token {self.offset} back"
        if self.table:
            fill_table(self.name, gains[self.name], solution, gains, allotment)
            purpose += ", and adds what it predicts"
        writes = "prediction" if self.table else back(self.offset)
        return [Head(*head.place, self.name, "context", purpose, "token", writes, directed=True)]
