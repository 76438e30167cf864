"""What a component declares, and the part of a model that it is lowered into."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.anatomy import Head, Neurons
from tru_py.core.model import Block
from tru_py.passes.circuit.residual import Residual
from tru_py.passes.common.sparse import sampled_products

Gains = Mapping[str, float]
Solved = TypeVar("Solved")
Asked = TypeVar("Asked")


@dataclass(frozen=True)
class Gain:
    start: float  # what a fit starts from and its penalty is centred on
    floor: float = -np.inf
    spread: float = 0.2  # how far it differs between inputs, which sets that penalty


@dataclass(frozen=True, eq=False)
class Term:
    """Adds gain · vectors · tableᵀ to the logits."""

    gain: str
    subspace: str  # that holds the vectors
    vectors: Array  # (queries, width)
    table: Array  # (tokens, width)


def summed(terms: Sequence[Term], gains: Gains, tokens: Array | slice = slice(None)) -> tuple[Array, Array]:
    """Vectors and a table whose product is the logits of `tokens`. Terms of one table are added first."""
    sums: dict[int, tuple[Array, Array]] = {}
    for term in terms:
        before = sums[id(term.table)][0] if id(term.table) in sums else 0
        sums[id(term.table)] = before + np.float32(gains[term.gain]) * term.vectors, term.table
    vectors = np.hstack([own for own, _ in sums.values()], dtype=np.float32)
    return vectors, np.hstack([table[tokens] for _, table in sums.values()], dtype=np.float32)


def gain_features(terms: Sequence[Term], names: Sequence[str], queries: Array, tokens: Array) -> Array:
    """(pairs, gains): what each gain multiplies in the logit of a token after a query."""
    features = np.zeros((len(queries), len(names)), np.float32)
    for term in terms:
        features[:, names.index(term.gain)] += sampled_products(term.vectors, term.table, queries, tokens)
    return features


@dataclass(frozen=True, eq=False)
class HeadWeights:
    """Views of one head, each (head size, width). A score is query · key, with no further factor."""

    query: Array
    key: Array
    value: Array
    output: Array  # transposed
    place: tuple[int, int]  # its block and its index


@dataclass(frozen=True, eq=False)
class Allotment:
    """The weights that one component fills in, in each subspace's natural unit."""

    residual: Residual
    embedding: Array
    unembedding: Array
    block: Block
    block_index: int
    heads: Sequence[HeadWeights]
    neurons: slice


class Component(ABC, Generic[Solved, Asked]):
    """One mechanism, over a recipe's solution and prompts. Its terms and its weights give the same logits."""

    name: str
    reads: Sequence[str] = ()  # subspaces
    writes: Sequence[str] = ()
    gains: Mapping[str, Gain] = {}
    heads = 0
    neurons = 0

    def terms(self, prompt: Asked, earlier: Sequence[Term], gains: Gains) -> list[Term]:
        """`earlier` are the terms of the components before it. Most need neither those nor `gains`."""
        return []

    @abstractmethod
    def lower(self, solution: Solved, gains: Gains, allotment: Allotment) -> Sequence[Head | Neurons]: ...
