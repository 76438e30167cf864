"""A prior: how likely each node is whatever the prompt holds, by how the prompt ends."""

from collections.abc import Mapping, Sequence

import numpy as np

from tru_py.core.anatomy import Head
from tru_py.core.marks import spares_of
from tru_py.passes.circuit.component import Allotment, Component, Gain, Gains, Term
from tru_py.passes.circuit.queries import NodeSolution, Queries

LEVEL = 12.0  # of the mean node's logit. A repeat penalty takes a logit to 0, which must be far below that
NEVER = -100.0  # the logit of the tokens that are not nodes


class Prior(Component[NodeSolution, Queries]):
    """The output head reads it from a flag: "constant" after a node, "end", or "start" for an empty prompt.

    Every token has the constant, so that prior is lowered first, and the others hold differences.
    """

    def __init__(self, flag: str, gains: Mapping[str, Gain]) -> None:
        self.name, self.flag, self.reads, self.gains = f"prior by {flag}", flag, (flag,), gains

    def terms(self, prompt: Queries, earlier: Sequence[Term], gains: Gains) -> list[Term]:
        if self.flag != ("end" if prompt.closed else "constant"):
            return []
        ones = np.ones((len(prompt.prompts), 1), np.float32)
        return [Term(name, self.flag, ones, prompt.solution.priors[name][:, None]) for name in self.gains]

    def lower(self, solution: NodeSolution, gains: Gains, allotment: Allotment) -> Sequence[Head]:
        nodes, residual, head = solution.vocabulary.nodes, allotment.residual, allotment.unembedding
        logits = np.sum([gains[name] * solution.priors[name] for name in self.gains], axis=0)
        scored = slice(nodes.start, spares_of(solution.vocabulary).stop) if self.flag == "end" else nodes
        column = np.full(len(head), NEVER, np.float32)
        column[scored] = logits[scored] - logits[nodes].mean() + LEVEL
        head[:, residual.at(self.flag)] = column - head[:, residual.at("constant")]
        return ()
