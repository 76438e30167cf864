"""What a component declares, and the part of a model that it is lowered into."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.anatomy import Head, Neurons
from tru_py.core.model import Block
from tru_py.passes.sequence import rope
from tru_py.passes.sequence.attention import ContextTable
from tru_py.passes.sequence.prompt import Prompt
from tru_py.passes.sequence.residual import Residual
from tru_py.passes.sequence.shape import Widths
from tru_py.passes.sequence.solution import Solution

Gains = Mapping[str, float]
Solved = TypeVar("Solved")
Asked = TypeVar("Asked")


@dataclass(frozen=True)
class Gain:
    start: float  # what a fit starts from and its penalty is centred on
    floor: float = -np.inf
    spread: float = 0.2  # how far it differs between corpora, which sets that penalty


@dataclass(frozen=True, eq=False)
class Term:
    """Adds gain · vectors · tableᵀ to the logits. Terms may share a gain."""

    gain: str
    subspace: str  # that holds the vectors
    vectors: Array  # (queries, width)
    table: Array  # (tokens, width)


@dataclass(frozen=True, eq=False)
class HeadWeights:
    """Views of one head, each (head size, width). A score is query · key, with no further factor."""

    query: Array
    key: Array
    value: Array
    output: Array  # transposed

    def fade(self, residual: Residual, rate: float) -> int:
        """Score −rate·sin(ω·distance)/ω, from a query at a right angle to the key. Returns the key's row."""
        row, one = 2 * rope.fading_pair(len(self.query)), residual.at("constant")
        self.query[row + 1, one], self.key[row, one] = rate / rope.FADING_FREQUENCY, 1
        return row


@dataclass(frozen=True, eq=False)
class Allotment:
    """The weights that one component fills in, in each subspace's natural unit."""

    embedding: Array
    unembedding: Array
    block: Block
    block_index: int
    head_index: int
    head_size: int
    neurons: slice

    @property
    def head(self) -> HeadWeights:
        block, rows = (
            self.block,
            slice(self.head_index * self.head_size, (self.head_index + 1) * self.head_size),
        )
        return HeadWeights(block.query[rows], block.key[rows], block.value[rows], block.output.T[rows])


class ComponentOf(ABC, Generic[Solved, Asked]):
    """One mechanism, over a recipe's solution and prompts. Its terms and its weights give the same logits."""

    name: str
    has_head = False
    table: ContextTable | None = None  # one that the attention pass solves for it

    @property
    @abstractmethod
    def reads(self) -> Sequence[str]: ...

    @property
    @abstractmethod
    def writes(self) -> Sequence[str]: ...

    @property
    @abstractmethod
    def gains(self) -> Mapping[str, Gain]: ...

    def neurons(self, shape: Widths) -> int:
        return 0

    @abstractmethod
    def terms(self, prompt: Asked, earlier: Sequence[Term], gains: Gains) -> list[Term]:
        """`earlier` are the terms of the components before it. Most need neither those nor `gains`."""

    @abstractmethod
    def lower(self, solution: Solved, gains: Gains, allotment: Allotment) -> Sequence[Head | Neurons]: ...


Component = ComponentOf[Solution, Prompt]  # of a model of text or walks
