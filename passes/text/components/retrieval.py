"""A retrieval head: it attends to earlier tokens and adds their copy codes, which lift those tokens again.

A cache and an induction head differ only in how they score a position.
"""

from collections.abc import Sequence

import numpy as np

from tru_py.core.anatomy import Head
from tru_py.passes.circuit.component import Allotment, Component, Gain, Gains, Term
from tru_py.passes.text.components.matching import Matching
from tru_py.passes.text.prompt import Prompt
from tru_py.passes.text.shape import COPY_TARGET
from tru_py.passes.text.solving.solution import Solution


class Retrieval(Component[Solution, Prompt]):
    """With the subspace "copy and match", it also reports how much of its attention did not rest."""

    heads = 1

    def __init__(
        self, name: str, purpose: str, gain: Gain, matching: Matching, subspace: str = "copy"
    ) -> None:
        self.name, self.purpose, self.matching, self.subspace = name, purpose, matching, subspace
        self.reads, self.writes, self.gains = (
            ["copy", *matching.reads],
            sorted({"copy", subspace}),
            {name: gain},
        )

    def terms(self, prompt: Prompt, earlier: Sequence[Term], gains: Gains) -> list[Term]:
        copied = self.matching.attention(prompt) @ prompt.solution.sources[prompt.ids]
        return [Term(self.name, self.subspace, copied, prompt.solution.targets)]

    def lower(self, solution: Solution, gains: Gains, allotment: Allotment) -> Sequence[Head]:
        residual, (head,) = allotment.residual, allotment.heads
        allotment.unembedding[:, residual["copy and match"]] = solution.targets
        self.matching.lower(solution, residual, head)
        span, gain = residual[self.subspace], gains[self.name]
        identity = np.eye(span.stop - span.start)
        head.value[: len(identity), span], head.output[: len(identity), span] = identity, gain * identity
        ends = self.subspace, self.subspace
        return [
            Head(*head.place, self.name, "retrieval", self.purpose, *ends, COPY_TARGET * gain, directed=True)
        ]
