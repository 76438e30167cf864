"""Prompts of unequal length, as spans of one array."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array

from tru_py.core.aliases import Array
from tru_py.core.threads import pieces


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

    @classmethod
    def joined(cls, *parts: "Prefixes") -> Self:
        """Prompt i is that of each part in turn."""
        edges = np.append(0, np.cumsum(sum(part.lengths for part in parts)))
        items, stops = np.empty(edges[-1], np.int32), edges[:-1]
        for part in parts:
            stops = stops + part.lengths
            items[stops[part.owners] - 1 - part.ages] = part.tokens
        return cls(items, edges[:-1], edges[1:])

    def __len__(self) -> int:
        return len(self.firsts)

    def __getitem__(self, chosen: Any) -> Self:
        return replace(self, firsts=self.firsts[chosen], stops=self.stops[chosen])

    def row(self, at: int) -> Array:
        return self.items[self.firsts[at] : self.stops[at]]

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

    def by_length(self, positions: int) -> Iterator[tuple[Array, Array]]:
        """Batches of about so many positions: prompts of one length, and their (prompts, length) tokens."""
        for length in np.unique(self.lengths):
            same = np.flatnonzero(self.lengths == length)
            for piece in pieces(len(same), max(1, positions // (length + 1))):
                yield same[piece], self.items[self.firsts[same[piece], None] + np.arange(length)]

    def matrix(self, weights: Array, tokens: int) -> csr_array:
        """(prompts, tokens), from a weight for each cell."""
        cells = (weights.astype(np.float32), self.tokens.astype(np.int32), self.edges.astype(np.int32))
        return csr_array(cells, shape=(len(self), tokens))
