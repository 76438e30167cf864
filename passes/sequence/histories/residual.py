"""The residual stream of a model of histories: a subspace for each table, then two marks."""

from collections.abc import Collection
from functools import cached_property

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.anatomy import Subspace, lay_out
from tru_py.core.model import ALIGNMENT
from tru_py.passes.sequence.residual import EPSILON, Residual

MARKS = 2 * ALIGNMENT  # each has a quantised block to itself, which stores its column to f16's precision
TOPICS, TRANSITIONS, REPEATS = "topics", "transitions", "repeats"


class HistoryResidual(Residual):
    """Every subspace is held in its natural unit."""

    @cached_property
    def subspaces(self) -> dict[str, Subspace]:
        shape = self.shape
        parts = {
            TOPICS: (shape.rank, "the kinds of item that go with this one"),
            TRANSITIONS: (shape.copy_width, "the codes of the very items that went with this one"),
            REPEATS: (shape.copy_width, "this item's own code"),
            "constant": (ALIGNMENT, "1 for every item; carries the prior"),
            "start": (ALIGNMENT, "marks the start token, which alone gives the popular items"),
        }
        return lay_out({name: part for name, part in parts.items() if name in self.used})

    @cached_property
    def width(self) -> int:
        """A whole number of heads, as transformers requires, and no whole number of K types' super-blocks."""
        size = self.shape.head_size
        heads = -(-max(part.stop for part in self.subspaces.values()) // size)
        return size * (heads | 1)

    def units(self, written: Collection[str]) -> Array:
        return np.ones(self.width, np.float32)

    def norm(self, written: Collection[str]) -> Array:
        return np.full(self.width, EPSILON**0.5, np.float32)
