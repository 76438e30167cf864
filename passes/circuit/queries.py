"""What a recipe for nodes solves, and the prompts on which its components give their terms."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from tru_py.core.aliases import Array
from tru_py.core.marks import marks_of, spares_of
from tru_py.core.prefixes import Prefixes
from tru_py.core.vocabulary import Vocabulary
from tru_py.passes.circuit.power_law import CONTEXT_LENGTH, PowerLaw
from tru_py.passes.common.least_squares import Factors

LONGEST = CONTEXT_LENGTH - 2  # tokens of a prompt, which leaves room for the start token and one answer


@dataclass(frozen=True, eq=False)
class NodeSolution:
    vocabulary: Vocabulary
    tables: Mapping[str, Factors]  # by subspace: what each node predicts, and how the output head reads it
    priors: Mapping[str, Array]  # by gain: (tokens,) logits


@dataclass(frozen=True, eq=False)
class Cells:
    """Prompts that all end alike: on a node, or on the end token, which makes them `closed`."""

    vocabulary: Vocabulary
    prompts: Prefixes

    @cached_property
    def last(self) -> Array:
        return self.prompts.items[self.prompts.stops - 1]

    @property
    def closed(self) -> bool:
        return bool(self.last[0] == self.vocabulary.end)

    def weights(self, law: PowerLaw, mark: str | None = None) -> csr_array:
        """(prompts, tokens): of the nodes that follow this mark, or no mark."""
        prompts, marks = self.prompts, marks_of(self.vocabulary)
        tokens, ages, first_mark = prompts.tokens, prompts.ages, spares_of(self.vocabulary).stop
        before = np.where(np.roll(ages, 1) > 0, np.roll(tokens, 1), 0)
        chosen = before == marks[mark] if mark else (before < first_mark) & (tokens < first_mark)
        chosen &= tokens != self.vocabulary.end
        weights = np.zeros(len(tokens), np.float32)
        weights[chosen] = law.weights(ages[chosen], prompts.owners[chosen])
        return prompts.matrix(weights, len(self.vocabulary))


@dataclass(frozen=True, eq=False)
class Queries(Cells):
    solution: NodeSolution
