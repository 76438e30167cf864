"""What the passes solve from a corpus: the tables that the components read."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.vocabulary import Vocabulary
from tru_py.passes.common.contexts import Contexts
from tru_py.passes.sequence.attention import ContextTable, Regression
from tru_py.passes.sequence.compression import Compressed, compress
from tru_py.passes.sequence.identity import id_codes
from tru_py.passes.sequence.opening import Opening
from tru_py.passes.sequence.residual import Residual
from tru_py.passes.sequence.retrieval import SOURCE_LENGTHS, TARGET_LENGTHS, Copying


@dataclass(frozen=True, eq=False)
class Solution:
    vocabulary: Vocabulary
    residual: Residual
    opening: Opening
    counts: Array  # (tokens,)
    prior: Array  # q
    contexts: Contexts
    tables: Mapping[str, ContextTable]  # by component, in the order of the regression's
    regression: Regression
    copying: Copying

    @property
    def outputs(self) -> Array:
        return self.regression.outputs

    @cached_property
    def roles(self) -> Array:
        """The token whose rows each token uses: itself, but for the start token."""
        roles = np.arange(len(self.vocabulary), dtype=np.int32)
        if self.vocabulary.adds_start and self.vocabulary.start != self.vocabulary.end:
            roles[self.vocabulary.start] = self.opening.token
        return roles

    @cached_property
    def starts(self) -> Array:
        """1 for the start token and 0 elsewhere."""
        flags = np.zeros(len(self.vocabulary), np.float32)
        flags[self.vocabulary.start] = self.vocabulary.adds_start
        return flags

    @cached_property
    def ids(self) -> Array:
        return id_codes(len(self.vocabulary))[self.roles]

    @cached_property
    def traits(self) -> Array:
        return self.copying.traits * (1 - self.starts[:, None])

    @cached_property
    def own_predictions(self) -> Array:
        """(tokens, rank): what each token predicts alone."""
        return self.regression.predictions[self.roles]

    @cached_property
    def sources(self) -> Array:
        """What retrieval copies from each token: its code, then a 1 for the match coordinate."""
        codes = np.column_stack([self.copying.scaled(SOURCE_LENGTHS), np.ones_like(self.starts)])
        return codes * (1 - self.starts[:, None])

    @cached_property
    def targets(self) -> Array:
        """What the output head reads copied codes with."""
        return np.column_stack([self.copying.scaled(TARGET_LENGTHS), np.zeros_like(self.starts)])

    @cached_property
    def features(self) -> Mapping[str, Array]:
        """What the embedding holds anyway, by subspace. Context heads read their tables out of it."""
        found = {
            "prediction": self.own_predictions,
            "copy": self.sources[:, :-1],
            "start": self.starts[:, None],
            "traits": self.traits,
        }
        return {name: rows for name, rows in found.items() if name in self.residual.subspaces}

    @cached_property
    def compressed(self) -> Mapping[str, Compressed]:
        shape, codes = self.residual.shape, self.residual.context_codes
        # A head at an offset brings that token's id too.
        ranks = [shape.head_size - shape.id_width * bool(table.offset) for table in self.tables.values()]
        rows = self.regression.tables.copy()
        for own, table in zip(rows, self.tables.values(), strict=True):
            own[self.starts > 0] *= 1 - table.keep  # it takes a window's whole missing weight
        features, counts = np.hstack(list(self.features.values())), self.counts[self.roles] + 0.5
        found = compress(rows, features, counts, self.outputs, codes.stop - codes.start, ranks)
        return dict(zip(self.tables, found, strict=True))
