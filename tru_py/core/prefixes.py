"""Prompts of unequal length, as spans of one array."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array

from tru_py.core.aliases import Array


@dataclass(frozen=True, eq=False)
class Prefixes:
    """Prompt i is items[firsts[i] : stops[i]]. A cell is one item of one prompt."""

    items: Array
    firsts: Array
    stops: Array

    @classmethod
    def of(cls, prompts: Sequence[Any]) -> Self:
        edges = np.cumsum([0, *map(len, prompts)])
        return cls(np.concatenate([[], *prompts]).astype(np.int32), edges[:-1], edges[1:])

    def __len__(self) -> int:
        return len(self.firsts)

    def __getitem__(self, chosen: Any) -> Self:
        return replace(self, firsts=self.firsts[chosen], stops=self.stops[chosen])

    def newest(self, most: int) -> Self:
        return replace(self, firsts=np.maximum(self.firsts, self.stops - most))

    @property
    def lengths(self) -> Array:
        return self.stops - self.firsts

    @cached_property
    def edges(self) -> Array:
        """Prompt i has the cells edges[i] to edges[i + 1]."""
        return np.append(0, np.cumsum(self.lengths))

    @cached_property
    def owners(self) -> Array:
        """The prompt of each cell."""
        return np.repeat(np.arange(len(self)), self.lengths)

    @cached_property
    def ages(self) -> Array:
        """Of each cell: 0 for the last of its prompt."""
        return self.edges[1:][self.owners] - 1 - np.arange(self.edges[-1])

    @cached_property
    def tokens(self) -> Array:
        """Of each cell."""
        return self.items[self.stops[self.owners] - 1 - self.ages]

    def matrix(self, weights: Array, tokens: int) -> csr_array:
        """(prompts, tokens), from a weight for each cell."""
        cells = (weights.astype(np.float32), self.tokens.astype(np.int32), self.edges.astype(np.int32))
        return csr_array(cells, shape=(len(self), tokens))
