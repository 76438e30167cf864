"""Popularity: the prior of a model of histories, and its answer to an empty history."""

from collections.abc import Sequence

import numpy as np

from tru_py.core.anatomy import Head
from tru_py.passes.sequence.components.base import Allotment, ComponentOf, Gain, Gains, Term
from tru_py.passes.sequence.histories.solution import HistorySolution, Queries
from tru_py.tokenizing.words import FIRST_WORD

LEVEL = (
    12.0  # of the mean item's logit. A repeat penalty takes a logit to 0, which must be far below the rest
)
NEVER = -100.0  # the logit of the tokens that are not items


class Popularity(ComponentOf[HistorySolution, Queries]):
    """The start token lacks the constant. So it has no key, and alone it gives the items' plain counts."""

    name = "prior"
    reads = ("constant", "start")
    writes = ()
    gains = {"prior": Gain(1.0, floor=0.0, spread=0.5)}

    def terms(self, prompt: Queries, earlier: Sequence[Term], gains: Gains) -> list[Term]:
        ones = np.ones((len(prompt.prompts), 1), np.float32)
        return [Term("prior", "constant", ones, prompt.solution.prior[:, None])]

    def lower(self, solution: HistorySolution, gains: Gains, allotment: Allotment) -> Sequence[Head]:
        starts = np.arange(len(solution.vocabulary)) == solution.vocabulary.start
        for mark, marked, logits in (
            ("constant", ~starts, gains["prior"] * solution.prior[FIRST_WORD:]),
            ("start", starts, np.log1p(solution.uses[FIRST_WORD:])),
        ):
            column = solution.residual.at(mark)
            allotment.embedding[:, column] = marked
            allotment.unembedding[:FIRST_WORD, column] = NEVER
            allotment.unembedding[FIRST_WORD:, column] = logits - logits.mean() + LEVEL
        return ()
