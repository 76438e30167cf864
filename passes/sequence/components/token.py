"""The token: what the last token predicts alone, which its embedding holds."""

from collections.abc import Sequence

from tru_py.core.anatomy import Head
from tru_py.passes.sequence.components.base import Allotment, Component, Gain, Gains, Term
from tru_py.passes.sequence.prompt import Prompt
from tru_py.passes.sequence.solution import Solution

# Held-back text cannot show that seen text is recalled, so the gains of counted states have a floor.
COUNTED = Gain(0.9, floor=0.75)


class Token(Component):
    name = "token"
    reads = ()
    writes = ("prediction",)
    gains = {"token": COUNTED}

    def terms(self, prompt: Prompt, earlier: Sequence[Term], gains: Gains) -> list[Term]:
        solution = prompt.solution
        rows = solution.own_predictions[prompt.ids[prompt.queries]]
        return [Term("token", "prediction", rows, solution.outputs)]

    def lower(self, solution: Solution, gains: Gains, allotment: Allotment) -> Sequence[Head]:
        allotment.embedding[:, solution.residual["prediction"]] = gains["token"] * solution.own_predictions
        return ()
