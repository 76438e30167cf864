"""What the passes solve from a corpus: the tables that the components read."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from tru_py.core.aliases import Array
from tru_py.passes.common.contexts import Contexts
from tru_py.passes.text.identity import Identities
from tru_py.passes.text.shape import TextShape, context_codes, text_residual
from tru_py.passes.text.solving.compression import Compressed, compress
from tru_py.passes.text.solving.copy_codes import SOURCE_LENGTHS, TARGET_LENGTHS, CopyCodes
from tru_py.passes.text.solving.regression import ContextTable


@dataclass(frozen=True, eq=False)
class Solution(Identities):
    shape: TextShape
    pairs: csr_array  # (tokens, tokens) counts of adjacent tokens
    prior: Array  # q
    contexts: Contexts
    state_traits: Array  # (states, 4): 1, and each one's rarity, length and variety of followers
    predictions: Array  # (states, rank)
    outputs: Array  # O: (tokens, rank)
    copy_codes: CopyCodes
    tables: Mapping[str, Compressed]  # by component

    @cached_property
    def counts(self) -> Array:
        return self.pairs.sum(axis=0)

    @cached_property
    def traits(self) -> Array:
        return self.copy_codes.traits * (1 - self.starts[:, None])

    @cached_property
    def own_predictions(self) -> Array:
        """(tokens, rank): what each token predicts alone."""
        return self.predictions[self.roles]

    @cached_property
    def sources(self) -> Array:
        """What retrieval copies from each token: its code, then a 1 for the match coordinate."""
        codes = np.column_stack([self.copy_codes.scaled(SOURCE_LENGTHS), np.ones_like(self.starts)])
        return codes * (1 - self.starts[:, None])

    @cached_property
    def targets(self) -> Array:
        """What the output head reads copied codes with."""
        return np.column_stack([self.copy_codes.scaled(TARGET_LENGTHS), np.zeros_like(self.starts)])

    @cached_property
    def features(self) -> Mapping[str, Array]:
        """What the embedding holds anyway, by subspace. Context heads read their tables out of it."""
        return {
            "prediction": self.own_predictions,
            "copy": self.sources[:, :-1],
            "start": self.starts[:, None],
            "traits": self.traits,
        }

    @cached_property
    def table_rows(self) -> Mapping[str, Array]:
        """Each context table, as its head computes it."""
        features = np.hstack(list(self.features.values()))
        return {name: table.rows(features) for name, table in self.tables.items()}

    def with_tables(self, kinds: Mapping[str, ContextTable], tables: Array) -> "Solution":
        """With the regression's (tables, tokens, rank), compressed into the embedding."""
        shape, codes = self.shape, context_codes(text_residual(self.shape))
        # A head at an offset brings that token's id too.
        ranks = [shape.head_size - shape.id_width * bool(kind.offset) for kind in kinds.values()]
        shares = np.array([1 - kind.keep for kind in kinds.values()], np.float32)
        tables[:, self.starts > 0] *= shares[:, None, None]  # the start takes a window's whole missing weight
        features, counts = np.hstack(list(self.features.values())), self.counts[self.roles] + 0.5
        found = compress(tables, features, counts, self.outputs, codes.stop - codes.start, ranks)
        return replace(self, tables=dict(zip(kinds, found, strict=True)))
