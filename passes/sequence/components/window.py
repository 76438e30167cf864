"""A window head: what the last few tokens predict together, with weights that fade by distance."""

from collections.abc import Mapping, Sequence

import numpy as np

from tru_py.core.anatomy import Head
from tru_py.passes.sequence.attention import ContextTable
from tru_py.passes.sequence.components.base import Allotment, Component, Gain, Gains, Term
from tru_py.passes.sequence.components.context import fill_table
from tru_py.passes.sequence.prompt import Prompt
from tru_py.passes.sequence.solution import Solution


class WindowHead(Component):
    """Attention takes a mean where the table was solved as a sum, so the start token gets the weight of all
    the positions that a prompt lacks."""

    name = "window"
    has_head = True
    reads = ("token", "prediction")
    writes = ("prediction",)

    def __init__(self, keep: float, rate: float, gain: float) -> None:
        self.table, self._gain = ContextTable(0, keep, rate), Gain(gain)
        self._fade, self._latest_share = -float(np.log(keep)), 1 - keep

    @property
    def gains(self) -> Mapping[str, Gain]:
        return {self.name: self._gain}

    def terms(self, prompt: Prompt, earlier: Sequence[Term], gains: Gains) -> list[Term]:
        solution = prompt.solution
        scores = -self._fade * prompt.distances - np.log(self._latest_share) * solution.starts[prompt.ids]
        rows = prompt.attention(scores) @ solution.compressed[self.name].rows(prompt.ids)
        return [Term(self.name, "prediction", rows / self._latest_share, solution.outputs)]

    def lower(self, solution: Solution, gains: Gains, allotment: Allotment) -> Sequence[Head]:
        residual, head = solution.residual, allotment.head
        head.fade(residual, self._fade)
        head.query[-1, residual.at("constant")] = -np.log(self._latest_share)
        head.key[-1, residual.at("start")] = 1
        fill_table(self.name, gains[self.name] / self._latest_share, solution, gains, allotment)
        place, purpose = (
            (allotment.block_index, allotment.head_index),
            "adds what the last few tokens predict",
        )
        return [Head(*place, self.name, "context", purpose, "token", "prediction")]
