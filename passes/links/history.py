"""History: what the links so far say about each pair of neighbours and each node, at several ages."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from tru_py.core.aliases import Array
from tru_py.core.links import Links

HALF_LIVES = (0.002, 0.015, 0.1, 1.0)  # as shares of the links, so that the clock's unit does not matter
INSTANT, FAST, MEDIUM, SLOW = range(4)


@dataclass(frozen=True, eq=False)
class EdgeHistory:
    """An edge is an ordered pair of nodes with a link either way. Edges are sorted by their first node."""

    starts: Array  # (tokens + 1,): where each node's edges begin
    ends: Array  # (edges,): the second node
    sent: Array  # (edges, half-lives): the faded weight of the links from the first node to the second
    received: Array  # and from the second to the first
    sent_age: Array  # (edges,): the share of the links that came after the last one sent; inf for none
    received_age: Array
    first_age: Array  # (edges,): the same, after the first link either way
    timed: bool

    @cached_property
    def degrees(self) -> Array:
        return np.diff(self.starts)

    @property
    def owners(self) -> Array:
        """The first node of each edge."""
        return np.repeat(np.arange(len(self.degrees), dtype=np.int32), self.degrees)

    def total(self, values: Array) -> Array:
        """Values of edges, summed for each node."""
        edges = len(self.ends)
        shape = (len(self.degrees), edges)
        return csr_array((np.ones(edges, np.float32), np.arange(edges), self.starts), shape) @ values

    def extreme(self, pick: np.ufunc, values: Array) -> Array:
        """The np.minimum or np.maximum of each node's edges, or 1 for a node with none."""
        result, linked = np.ones(len(self.degrees), np.float32), self.degrees > 0
        result[linked] = pick.reduceat(values, self.starts[:-1][linked])
        return result


def damped(weights: Array) -> Array:
    """Weights on a log scale, on which the median weighs 1. No weight can then swamp the rest."""
    return np.logaddexp2(0, np.log2(weights) - np.log2(np.quantile(weights, 0.5, method="lower"))) + 1e-6


def history(links: Links) -> EdgeHistory:
    """Self-loops say nothing about other targets, and are left out."""
    links, tokens = links.select(links.sources != links.targets), len(links.vocabulary)
    count, sources, targets = len(links), links.sources.astype(np.int64), links.targets.astype(np.int64)
    keys, edge = np.unique(
        np.append(sources * tokens + targets, targets * tokens + sources), return_inverse=True
    )
    weights = damped(links.weights) if count else links.weights
    ages = (np.arange(count, 0, -1) / max(count, 1) if links.timed else np.ones(count)).astype(np.float32)
    faded = [weights * links.faded(half_life) for half_life in HALF_LIVES]

    def summed(edges: Array) -> Array:
        # Weights that have faded to nothing would be subnormal in f32, where arithmetic is slow.
        sums = (np.bincount(edges, values, len(keys)) for values in faded)
        return np.column_stack([np.where(part > 1e-6, part, 0).astype(np.float32) for part in sums])

    def age(pick: np.ufunc, start: float, *sides: Array) -> Array:
        result = np.full(len(keys), start, np.float32)
        for edges in sides:
            pick.at(result, edges, ages)
        return result

    forward, backward = edge[:count], edge[count:]
    return EdgeHistory(
        starts=np.searchsorted(keys, np.arange(tokens + 1) * tokens),
        ends=(keys % tokens).astype(np.int32),
        sent=summed(forward),
        received=summed(backward),
        sent_age=age(np.minimum, np.inf, forward),
        received_age=age(np.minimum, np.inf, backward),
        first_age=age(np.maximum, 0, forward, backward),
        timed=links.timed,
    )
