"""A text model before lowering: what was solved from the counts, and the gains that weigh it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate
from typing import Self

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.vocabulary import Vocabulary
from tru_py.passes.sequence import identity
from tru_py.passes.sequence.attention import LATEST_SHARE, OFFSETS, Tables
from tru_py.passes.sequence.compression import Compressed, compress
from tru_py.passes.sequence.contexts import Contexts
from tru_py.passes.sequence.opening import Opening
from tru_py.passes.sequence.plan import Plan
from tru_py.passes.sequence.retrieval import Copying
from tru_py.passes.sequence.spine import Factors

# Each retriever's two matches: the id so many back from the query, with the id so many back from the key.
RETRIEVERS = {"cache": ((0, 0), (1, 0)), "induction": ((0, 1), (1, 2))}

# Each group of gains, with the values that a fit starts from and is drawn to.
_DEFAULTS = {
    "states": [0.9, 0.9, 1.0],  # the token, its memories, and the tables' correction to both
    "context": [1.2, 1.0, 0.7, 1.1],  # the offsets, then the window
    "prior": [0.95, 0.0, -1.0, 0.3],  # log q, then the traits
    "source": [-0.3, 0.4, 0.6],  # the log of a copy code's length, by trait
    "target": [0.35, 0.4, 0.3],  # the same in the output head
    "copy": [25.0, 4.5],  # by retriever
    "cache key": [0.0, 2.3, 0.3, 2.4],  # a position's score by trait, then the start token's
    "cache pair": [-0.6, -0.5, 4.2],  # the two matches, then fading
    "induction key": [0.0, 0.9, 0.3, 4.0],
    "induction pair": [1.7, -0.2, 0.9],
}
COPY_LIMIT = 5.0  # on the length of what is copied; more fits real text slightly better, but loops
# The log of the longest copy code. Tokens that the corpus lacks have traits that no fit has seen.
LONGEST = {"source": 3.0, "target": 1.5}
MATCH_SCORE = 3.0  # what a gain of 1 gives a full match
FADE_RATE = 0.005  # what a gain of 1 takes off for each token of distance


@dataclass(frozen=True, eq=False)
class Gains:
    groups: Mapping[str, list[float]] = field(default_factory=lambda: _DEFAULTS)

    def __getitem__(self, name: str) -> Array:
        return np.array(self.groups[name], np.float32)

    def vector(self) -> Array:
        return np.concatenate(list(self.groups.values()))

    def with_faint_retrieval(self) -> Self:
        """For a corpus too small to show what copying is worth."""
        return replace(self, groups={**self.groups, "copy": [0.5, 0.5]})

    @classmethod
    def of(cls, vector: Array) -> Self:
        parts = np.split(vector, list(accumulate(map(len, _DEFAULTS.values())))[:-1])
        return cls({name: part.tolist() for name, part in zip(_DEFAULTS, parts, strict=True)})


@dataclass(frozen=True, eq=False)
class Circuit:
    vocabulary: Vocabulary
    plan: Plan
    opening: Opening
    counts: Array  # (tokens,)
    prior: Array  # q
    contexts: Contexts
    factors: Factors
    tables: Tables
    copying: Copying

    @cached_property
    def roles(self) -> Array:
        """The token whose rows each token uses: itself, but for the start token."""
        roles = np.arange(len(self.vocabulary), dtype=np.int32)
        if self.vocabulary.adds_start and self.vocabulary.start != self.vocabulary.end:
            roles[self.vocabulary.start] = self.opening.token
        return roles

    @cached_property
    def starts(self) -> Array:
        """1 for the start token, where retrieval rests when nothing is worth copying, and 0 elsewhere."""
        flags = np.zeros(len(self.vocabulary), np.float32)
        flags[self.vocabulary.start] = self.vocabulary.adds_start
        return flags

    @cached_property
    def identities(self) -> Array:
        return identity.identity_codes(len(self.vocabulary))[self.roles]

    @cached_property
    def prior_terms(self) -> Array:
        """(tokens, 4): what the prior's gains weigh."""
        return np.column_stack([np.log(self.prior), 0.3 * self.copying.traits])

    def predictions(self, gains: Gains) -> Array:
        """(states, rank): each state's whole prediction."""
        own, memory, correction = gains["states"]
        rows = self.factors.states * memory
        rows[: self.contexts.tokens] = self.factors.states[: self.contexts.tokens] * own
        return self.contexts.accumulate(rows) + correction * self.tables.states

    def code_lengths(self, gains: Gains, side: str) -> Array:
        """(tokens, 1): the length of each copy code on the "source" or the "target" side."""
        lengths = np.exp(np.minimum(self.copying.traits @ gains[side], LONGEST[side]))
        return (lengths * (1 - self.starts) if side == "source" else lengths)[:, None]

    def length_slopes(self, gains: Gains, side: str, tokens: Array) -> Array:
        """(tokens, traits): how the log of their codes' lengths moves with each gain."""
        traits = self.copying.traits[tokens]
        return traits * (traits @ gains[side] < LONGEST[side])[:, None]

    @property
    def limit(self) -> float:
        """The bound on each coordinate of what is copied."""
        return COPY_LIMIT / self.plan.copy_width**0.5

    def features(self, gains: Gains) -> Array:
        """What the embedding holds besides the context codes: start flag, prediction, copy code and id."""
        sources = self.copying.codes * self.code_lengths(gains, "source")
        return np.hstack(
            [self.starts[:, None], self.predictions(gains)[self.roles], sources, self.identities]
        )

    def compressed(self, features: Array) -> Compressed:
        size, depth = self.plan.head_size, self.plan.depth
        ranks = [size - identity.WIDTH * (offset < depth) for offset in range(OFFSETS)] + [size]
        tables = self.tables.tokens.copy()
        tables[self.starts > 0, OFFSETS] *= LATEST_SHARE  # it takes the window's whole missing weight
        counts = self.counts[self.roles] + 0.5
        return compress(tables, features, counts, self.factors.outputs, depth * identity.WIDTH, ranks)
