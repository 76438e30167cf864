"""What the passes solve from histories, and the prompts on which the components give their terms."""

from collections.abc import Mapping
from dataclasses import dataclass

from tru_py.core.aliases import Array
from tru_py.core.prefixes import Prefixes
from tru_py.core.vocabulary import Vocabulary
from tru_py.passes.sequence.residual import Residual
from tru_py.passes.sequence.spine import Factors


@dataclass(frozen=True, eq=False)
class HistorySolution:
    vocabulary: Vocabulary
    residual: Residual
    tables: Mapping[str, Factors]  # by subspace: what each item predicts, and how the output head reads it
    prior: Array  # (tokens,) logits
    uses: Array  # (tokens,)


@dataclass(frozen=True, eq=False)
class Queries:
    solution: HistorySolution
    prompts: Prefixes  # none is empty
