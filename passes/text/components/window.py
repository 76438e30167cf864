"""A window head: what the last few tokens predict together, with weights that fade by distance."""

from collections.abc import Sequence

import numpy as np

from tru_py.core.anatomy import Head
from tru_py.passes.circuit.component import Allotment, Component, Gain, Gains, Term
from tru_py.passes.text import rope
from tru_py.passes.text.components.context import fill_table
from tru_py.passes.text.prompt import Prompt
from tru_py.passes.text.solving.regression import ContextTable
from tru_py.passes.text.solving.solution import Solution


class WindowHead(Component[Solution, Prompt]):
    """Attention takes a mean where the table was solved as a sum, so the start token gets the weight of all
    the positions that a prompt lacks."""

    name = "window"
    heads = 1
    reads = ("token", "prediction")
    writes = ("prediction",)

    def __init__(self, keep: float, rate: float, gain: float) -> None:
        self.table, self.gains = ContextTable(0, keep, rate), {self.name: Gain(gain)}
        self._fade, self._latest_share = -float(np.log(keep)), 1 - keep

    def terms(self, prompt: Prompt, earlier: Sequence[Term], gains: Gains) -> list[Term]:
        solution = prompt.solution
        scores = -self._fade * prompt.distances - np.log(self._latest_share) * solution.starts[prompt.ids]
        rows = prompt.attention(scores) @ solution.table_rows[self.name][prompt.ids]
        return [Term(self.name, "prediction", rows / self._latest_share, solution.outputs)]

    def lower(self, solution: Solution, gains: Gains, allotment: Allotment) -> Sequence[Head]:
        residual, (head,) = allotment.residual, allotment.heads
        rope.fade(head, residual.at("constant"), self._fade)
        head.query[-1, residual.at("constant")] = -np.log(self._latest_share)
        head.key[-1, residual.at("start")] = 1
        fill_table(self.name, gains[self.name] / self._latest_share, solution, gains, allotment)
        purpose = "adds what the last few tokens predict"
        return [Head(*head.place, self.name, "context", purpose, "token", "prediction")]
