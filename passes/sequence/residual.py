"""The residual stream: its subspaces, and the size at which it holds each.

RMSNorm's ε is so large that the norm is a constant factor. Its weights undo the sizes set here, so every
layer reads a subspace in its natural unit. Two things may share coordinates when the first is too faint to
disturb the second.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.anatomy import Subspace, lay_out
from tru_py.core.model import aligned
from tru_py.passes.common.sizing import off_super_block
from tru_py.passes.sequence.retrieval import TRAITS
from tru_py.passes.sequence.shape import Widths

EPSILON = 2.0**20  # a thousand times the residual's mean square
PREDICTION = 4.0  # small beside the ids, so that it leaves the norm alone
IDENTITY = 64.0  # also of the marks, which share a quantised block with the id
CONTEXT_CODE = IDENTITY / 2048  # in the coordinates of the earlier ids, until those arrive
COPY_TARGET = 16.0  # large enough that the faint source keeps its norm weight within f16
COPY_SOURCE = COPY_TARGET / 256  # a token's own copy code stays in the stream, so it must be faint
MAX_CONTEXT_CODES = 64  # their noise adds up in a memory's gate


def back(offset: int) -> str:
    """The subspace that holds the id of the token `offset` back."""
    return f"{offset} back" if offset else "token"


@dataclass(frozen=True)
class Residual:
    shape: Widths
    used: Collection[str]  # the subspaces that some component reads or writes

    @cached_property
    def subspaces(self) -> dict[str, Subspace]:
        """Each group starts a quantised block, so that the sizes of one never round another away."""
        shape = self.shape
        groups = [
            {"prediction": (shape.rank, "the next token, as the output head reads it")},
            {
                "copy": (
                    shape.copy_width - 1,
                    "a token's faint copy code, then the codes that retrieval brings",
                ),
                "match": (1, "the share of a long match's attention that found one"),
            },
            {
                "token": (shape.id_width, "this token's id"),
                "constant": (1, "stands in for every bias, and carries the prior"),
                "start": (1, "marks the start token, where attention rests"),
                "traits": (TRAITS, "this token's rarity, commonness and burstiness"),
            },
            {
                back(offset): (shape.id_width, f"faint context codes, then the id {offset} back")
                for offset in range(1, shape.depth + 1)
            },
        ]
        found: dict[str, Subspace] = {}
        for group in groups:
            if not group.keys().isdisjoint(self.used):
                found |= lay_out(group, aligned(max((part.stop for part in found.values()), default=0)))
        if "match" in found:
            purpose = "both as one, for the head that copies both"
            found["copy and match"] = replace(found["copy"], stop=found["match"].stop, purpose=purpose)
        return found

    def __getitem__(self, name: str) -> slice:
        return self.subspaces[name].span

    def at(self, name: str) -> int:
        return self.subspaces[name].start

    @cached_property
    def width(self) -> int:
        return off_super_block(aligned(max(part.stop for part in self.subspaces.values())))

    @property
    def earlier(self) -> slice:
        return slice(self.at(back(1)), self.width)

    @property
    def context_codes(self) -> slice:
        return slice(self.earlier.start, min(self.earlier.start + MAX_CONTEXT_CODES, self.width))

    def units(self, written: Collection[str]) -> Array:
        """The size of 1 in each coordinate, once attention has written these subspaces."""
        units = np.full(self.width, IDENTITY, np.float32)
        units[self["prediction"]] = PREDICTION
        if back(1) not in written:
            units[self.context_codes] = CONTEXT_CODE
        if "copy" in self.subspaces:
            units[self["copy and match"]] = COPY_TARGET if "copy" in written else COPY_SOURCE
        return units

    def norm(self, written: Collection[str]) -> Array:
        """RMSNorm's weights at that point."""
        ids = 1 + sum(back(offset) in written for offset in range(1, self.shape.depth + 1))
        square = (1 + ids * self.shape.id_width / 2) * IDENTITY**2 / self.width
        return (EPSILON + square) ** 0.5 / self.units(written)
