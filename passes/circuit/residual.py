"""The residual stream: its subspaces, and the size at which it holds each.

RMSNorm's ε is so large that the norm is a constant factor. Its weights undo the sizes set here, so every
layer reads a subspace in its natural unit. Two things may share coordinates when the first is too faint to
disturb the second.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.anatomy import Subspace, lay_out
from tru_py.core.model import aligned

EPSILON = 2.0**20  # a thousand times the residual's mean square, or more

Group = Mapping[str, tuple[int, str]]  # subspaces, each with its width and purpose


@dataclass(frozen=True)
class Faint:
    """Coordinates that the embedding holds at this size, until attention writes the subspace `until`."""

    span: slice
    size: float
    until: str


def in_groups(groups: Sequence[Group]) -> dict[str, Subspace]:
    """Each group starts a quantised block, so that the sizes of one never round another away."""
    found: dict[str, Subspace] = {}
    for group in groups:
        found |= lay_out(group, aligned(max((part.stop for part in found.values()), default=0)))
    return found


@dataclass(frozen=True)
class Residual:
    subspaces: Mapping[str, Subspace]
    width: int
    sizes: Mapping[str, float] = field(default_factory=dict)  # of 1 in a subspace, where that is not 1
    faint: Sequence[Faint] = ()
    exclusive: Collection[str] = ()  # subspaces that one component alone may write

    def __getitem__(self, name: str) -> slice:
        return self.subspaces[name].span

    def at(self, name: str) -> int:
        return self.subspaces[name].start

    def units(self, written: Collection[str]) -> Array:
        """The size of 1 in each coordinate, once attention has written these subspaces."""
        units = np.ones(self.width, np.float32)
        for name, size in self.sizes.items():
            units[self[name]] = size
        for part in self.faint:
            if part.until not in written:
                units[part.span] = part.size
        return units

    def norm(self, written: Collection[str]) -> Array:
        """RMSNorm's weights at that point."""
        return EPSILON**0.5 / self.units(written)
