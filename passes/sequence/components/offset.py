"""An offset head: it brings the id of the token a fixed distance back, and what that token predicts."""

from collections.abc import Mapping, Sequence

import numpy as np

from tru_py.core.anatomy import Head
from tru_py.passes.sequence import rope
from tru_py.passes.sequence.attention import ContextTable
from tru_py.passes.sequence.components.base import Allotment, Component, Gain, Gains, Term
from tru_py.passes.sequence.components.context import fill_table
from tru_py.passes.sequence.prompt import Prompt
from tru_py.passes.sequence.residual import back
from tru_py.passes.sequence.solution import Solution
from tru_py.reference.forward import rope_frequencies

SHARPNESS = 64.0  # any other position scores at least 30 lower
START_MARGIN = 15.0  # the start token scores this much lower, so it wins where the prompt is too short


class OffsetHead(Component):
    """Without a `rate` it has no table, and brings the id alone."""

    has_head = True
    reads = ("token", "prediction")

    def __init__(self, offset: int, rate: float | None = None, gain: float = 1.0) -> None:
        self.offset, self.name, self._gain = offset, f"offset {offset}", Gain(gain)
        self.table = None if rate is None else ContextTable(offset, 0.0, rate)

    @property
    def writes(self) -> Sequence[str]:
        return back(self.offset), "prediction"

    @property
    def gains(self) -> Mapping[str, Gain]:
        return {self.name: self._gain} if self.table else {}

    def terms(self, prompt: Prompt, earlier: Sequence[Term], gains: Gains) -> list[Term]:
        if not self.table:
            return []
        rows = prompt.solution.compressed[self.name].rows(prompt.recent[prompt.queries, self.offset])
        return [Term(self.name, "prediction", rows, prompt.solution.outputs)]

    def lower(self, solution: Solution, gains: Gains, allotment: Allotment) -> Sequence[Head]:
        """The score is SHARPNESS · Σ cos(ω·(distance − offset)) over the fast pairs."""
        residual, head, size = solution.residual, allotment.head, allotment.head_size
        one, start, bits = residual.at("constant"), residual.at("start"), residual.shape.id_width
        pairs = np.arange(rope.fading_pair(size) + 1)
        angles = self.offset * rope_frequencies(rope.THETA, size)[pairs]
        head.query[2 * pairs, one] = SHARPNESS * np.cos(angles)
        head.query[2 * pairs + 1, one] = -SHARPNESS * np.sin(angles)
        head.key[2 * pairs, one], head.key[2 * pairs, start] = 1, -1
        head.query[-1, one], head.key[-1, start] = SHARPNESS * len(pairs) - START_MARGIN, 1
        head.value[-bits:, residual["token"]] = head.output[-bits:, residual[back(self.offset)]] = np.eye(
            bits
        )
        purpose = f"brings the id of the token {self.offset} back"
        if self.table:
            fill_table(self.name, gains[self.name], solution, gains, allotment)
            purpose += ", and adds what it predicts"
        writes = "prediction" if self.table else back(self.offset)
        place = allotment.block_index, allotment.head_index
        return [Head(*place, self.name, "context", purpose, "token", writes, directed=True)]
