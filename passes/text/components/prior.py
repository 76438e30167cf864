"""The prior: how likely each token is before any context."""

from collections.abc import Sequence

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.anatomy import Head
from tru_py.passes.circuit.component import Allotment, Component, Gain, Gains, Term
from tru_py.passes.text.prompt import Prompt
from tru_py.passes.text.solving.copy_codes import TRAIT_BOUND
from tru_py.passes.text.solving.solution import Solution

# A repeat penalty divides a logit. From this mean, it barely touches a token that is only fairly likely.
MEAN_LOGIT = -5.5


def _columns(solution: Solution) -> Array:
    return np.column_stack([np.log(solution.prior), solution.copy_codes.traits])


class Prior(Component[Solution, Prompt]):
    """The output head reads it from the constant. The traits take back what retrieval adds on average."""

    name = "prior"
    reads = ("constant",)
    gains = {
        "prior": Gain(0.9),
        "prior, rarity": Gain(0.0, spread=0.4),
        "prior, commonness": Gain(-0.3),
        "prior, burstiness": Gain(-0.15),
    }

    def terms(self, prompt: Prompt, earlier: Sequence[Term], gains: Gains) -> list[Term]:
        ones, columns = np.ones((len(prompt.queries), 1), np.float32), _columns(prompt.solution)
        return [Term(name, "constant", ones, columns[:, [at]]) for at, name in enumerate(self.gains)]

    def lower(self, solution: Solution, gains: Gains, allotment: Allotment) -> Sequence[Head]:
        allotment.embedding[:, allotment.residual["traits"]] = solution.traits / TRAIT_BOUND
        logits = _columns(solution) @ [gains[name] for name in self.gains]
        allotment.unembedding[:, allotment.residual.at("constant")] = logits - logits.mean() + MEAN_LOGIT
        return ()
