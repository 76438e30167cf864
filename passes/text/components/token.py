"""The token: what the last token predicts alone, and its copy code, which its embedding holds."""

from collections.abc import Sequence

from tru_py.core.anatomy import Head
from tru_py.passes.circuit.component import Allotment, Component, Gain, Gains, Term
from tru_py.passes.text.prompt import Prompt
from tru_py.passes.text.solving.solution import Solution


class Token(Component[Solution, Prompt]):
    name = "token"
    writes = ("prediction",)
    gains = {"token": Gain(0.9, floor=0.25)}

    def terms(self, prompt: Prompt, earlier: Sequence[Term], gains: Gains) -> list[Term]:
        solution = prompt.solution
        rows = solution.own_predictions[prompt.ids[prompt.queries]]
        return [Term("token", "prediction", rows, solution.outputs)]

    def lower(self, solution: Solution, gains: Gains, allotment: Allotment) -> Sequence[Head]:
        allotment.embedding[:, allotment.residual["prediction"]] = gains["token"] * solution.own_predictions
        allotment.embedding[:, allotment.residual["copy and match"]] = solution.sources
        allotment.unembedding[:, allotment.residual["prediction"]] = solution.outputs
        return ()
