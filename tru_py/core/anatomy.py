"""What the parts of a model are for: named residual subspaces, and the heads and neurons between them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Subspace:
    """A run of residual coordinates."""

    start: int
    stop: int
    purpose: str = ""

    @property
    def span(self) -> slice:
        return slice(self.start, self.stop)

    @property
    def width(self) -> int:
        return self.stop - self.start


@dataclass(frozen=True)
class Head:
    """An attention head's job.

    A head with a `gain` is a retrieval head: its W_V holds the identity on the subspace `reads`, and its
    W_O holds `gain` times the identity into the subspace `writes`. Both are zero elsewhere.
    """

    block: int
    index: int
    name: str
    kind: Literal["context", "retrieval"]
    purpose: str
    reads: str
    writes: str
    gain: float | None = None
    directed: bool = False  # it must score a pair of positions and its reverse differently


@dataclass(frozen=True)
class Neurons:
    """A run of feed-forward neurons with one job."""

    block: int
    start: int
    stop: int
    name: str
    purpose: str
    kind: Literal["memory", "damping", "limiter", "trained"] = "memory"


@dataclass(frozen=True)
class Anatomy:
    """The subspace named "constant", where there is one, carries the prior to the output head."""

    subspaces: Mapping[str, Subspace] = field(default_factory=dict)
    heads: tuple[Head, ...] = ()
    units: tuple[Neurons, ...] = ()


def lay_out(parts: Mapping[str, tuple[int, str]], start: int = 0) -> dict[str, Subspace]:
    """Place subspaces, given as name: (width, purpose), side by side."""
    subspaces = {}
    for name, (width, purpose) in parts.items():
        subspaces[name] = Subspace(start, start + width, purpose)
        start += width
    return subspaces
