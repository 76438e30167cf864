"""Ways of scoring a link, behind the two questions that an evaluation asks."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.sparse import csr_array

from tru_py.core.aliases import Array
from tru_py.core.model import Model
from tru_py.core.prefixes import Prefixes
from tru_py.core.threads import kernel, pieces
from tru_py.reference.last_position import LastPosition


class LinkScorer(Protocol):
    def rows(self, sources: Array) -> Array:
        """A fresh (sources, tokens) array: the score of every token as the target."""

    def pairs(self, sources: Array, targets: Array) -> Array:
        """The score of each link sources[i] → targets[i]."""


@dataclass(frozen=True, eq=False)
class DotProducts:
    """score(s, t) = left[s] · right[t], for two (tokens, rank) arrays."""

    left: Array
    right: Array

    def rows(self, sources: Array) -> Array:
        return self.left[sources] @ self.right.T

    def pairs(self, sources: Array, targets: Array) -> Array:
        return np.einsum("ij,ij->i", self.left[sources], self.right[targets], dtype=np.float64)


class Logits:
    """A model's logits, with the source alone as the prompt."""

    def __init__(self, model: Model) -> None:
        self.last = LastPosition(model)
        self.forward = self.last.forward

    def _residual(self, sources: Array) -> Array:
        return self.last.residuals(Prefixes(sources, np.arange(len(sources)), np.arange(len(sources)) + 1))

    def rows(self, sources: Array) -> Array:
        return self.forward.read_out(self._residual(sources))

    def pairs(self, sources: Array, targets: Array) -> Array:
        model, scores = self.forward.model, np.empty(len(sources))
        order = np.argsort(sources, kind="stable")
        for piece in pieces(len(order), 2048):
            chosen = order[piece]
            prompts, row = np.unique(sources[chosen], return_inverse=True)
            states = self.forward.normalise(self._residual(prompts), model.output_norm)
            scores[chosen] = np.einsum("ij,ij->i", states[row], model.output_head[targets[chosen]])
        return scores


@dataclass(frozen=True, eq=False)
class Counts:
    """Positive sparse scores. Ties, and so all the pairs with no score, are ordered by `prior`."""

    counts: csr_array
    prior: Array  # (tokens,), not negative

    def _ordered(self, counts: Array, prior: Array) -> Array:
        # On a log scale a tie-break of 1e-9 is above rounding and below any real gap between counts.
        share = prior / max(self.prior.max(), 1e-300)
        return np.where(counts > 0, 1000 + np.log(np.maximum(counts, 1e-300)) + 1e-9 * share, share)

    def rows(self, sources: Array) -> Array:
        cells = self.counts[sources].tocoo()
        scores = np.tile(self._ordered(np.zeros(len(self.prior)), self.prior), (len(sources), 1))
        scores[cells.row, cells.col] = self._ordered(cells.data, self.prior[cells.col])
        return scores

    def pairs(self, sources: Array, targets: Array) -> Array:
        return self._ordered(self.counts[sources, targets], self.prior[targets])


@kernel
def _add_two_steps(starts: Array, ends: Array, weights: Array, sources: Array, scores: Array) -> None:
    for row in range(len(sources)):
        for middle in ends[starts[sources[row]] : starts[sources[row] + 1]]:
            own, weight = scores[row], weights[middle]
            for at in range(np.uint64(starts[middle]), np.uint64(starts[middle + 1])):
                own[np.uint32(ends[at])] += weight


@dataclass(frozen=True, eq=False)
class SharedNeighbours:
    """The summed weights of the neighbours that two nodes share on the undirected graph."""

    neighbours: csr_array  # symmetric, of ones
    weights: Array  # (tokens,)

    def rows(self, sources: Array) -> Array:
        scores = np.zeros((len(sources), len(self.weights)))
        _add_two_steps(self.neighbours.indptr, self.neighbours.indices, self.weights, sources, scores)
        return scores

    def pairs(self, sources: Array, targets: Array) -> Array:
        # Walk the shorter of the two neighbour lists, so that a hub costs nothing.
        degrees = np.diff(self.neighbours.indptr)
        swap = degrees[sources] > degrees[targets]
        near, far = np.where(swap, targets, sources), np.where(swap, sources, targets)
        middles = self.neighbours[near].tocoo()
        shared = self.neighbours[far[middles.row], middles.col]
        return np.bincount(middles.row, shared * self.weights[middles.col], len(sources))
