"""How the residual holds each subspace, so that RMSNorm is linear and every type stores it well.

A layer reads each subspace in its natural unit, because the norms' weights undo the sizes set here. Two
things may share coordinates when the first is too faint to disturb the second.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from tru_py.core.aliases import Array
from tru_py.passes.sequence import identity
from tru_py.passes.sequence.plan import CONSTANTS, Plan

CONSTANT = 8192.0
IDENTITY = 128.0
CONTEXT_CODE = IDENTITY / 5000  # in the coordinates of the earlier ids, until those arrive
COPY_SOURCE = 1 / 8
COPY_TARGET = 16.0
START_FLAG = 32 / 127  # a level of Q8_0, beside the constant
EPSILON = 1e-5


@dataclass(frozen=True)
class Residual:
    plan: Plan

    def span(self, first: str, last: str | None = None) -> slice:
        """The coordinates from one subspace through another."""
        subspaces = self.plan.subspaces
        return slice(subspaces[first].start, subspaces[last or first].stop)

    def back(self, offset: int) -> slice:
        """The id of the token `offset` back."""
        return self.span(f"{offset} back" if offset else "token")

    @property
    def copy(self) -> slice:
        return self.span("copy 1", "copy 2")

    @property
    def earlier(self) -> slice:
        return self.span("1 back", f"{self.plan.depth} back")

    @property
    def one(self) -> int:
        """A coordinate that reads as 1."""
        return self.span("constant").start

    @property
    def marks(self) -> Mapping[str, int]:
        return {name: at for at, name in enumerate(("cache", "induction", "start"), self.span("marks").start)}

    def units(self, *, embedded: bool = False, retrieved: bool = False) -> Array:
        """The size of 1 in each coordinate: as embedded, after the first attention, or after retrieval."""
        units = np.ones(self.plan.width, np.float32)
        units[self.copy] = COPY_TARGET if retrieved else COPY_SOURCE
        units[self.back(0)] = IDENTITY
        units[self.earlier] = CONTEXT_CODE if embedded else IDENTITY
        units[self.span("constant", "marks")] = CONSTANT
        return units

    def norm(self, *, embedded: bool = False, retrieved: bool = False) -> Array:
        """RMSNorm's weights at that point."""
        ids = identity.WIDTH * (1 if embedded else 1 + self.plan.depth)
        size = (((CONSTANTS + 1) * CONSTANT**2 + ids * IDENTITY**2) / self.plan.width) ** 0.5
        return size / self.units(embedded=embedded, retrieved=retrieved)
