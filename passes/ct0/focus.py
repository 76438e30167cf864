"""Focus: φ*, the PageRank in which dangling mass returns in proportion to φ itself.

    φ = α·(Pᵀφ + m·φ) + (1 − α)/n,    m = the mass on nodes with no outgoing link

Iterating that equation stalls when a few closed loops compete for the mass of many dangling nodes. With
β = α/(1 − α·m) it becomes φ ∝ x, x = 1 + β·Pᵀx, β·Σx = n·α/(1 − α). Each step here balances the mass of
every strongly connected component exactly and solves for β, so only the shares within a component iterate.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from tru_py.core.aliases import Array

DAMPING = 0.85
TOLERANCE = 1e-11  # in L1
MAX_ITERATIONS = 1000
_STEP = 0.8  # a full step would never settle on a cycle


@dataclass(frozen=True, eq=False)
class Focus:
    weights: Array  # φ*: (nodes,), positive, summing to 1
    residual: float  # ‖step(φ) − φ‖₁
    iterations: int

    def figures(self) -> dict[str, Any]:
        return {
            "damping": DAMPING,
            "sum": float(self.weights.sum()),
            "residual": self.residual,
            "iterations": self.iterations,
        }


@dataclass(frozen=True, eq=False)
class _Components:
    """Transitions among the nodes that have links both in and out, sources in rows."""

    labels: Array  # (nodes,); label 0 gathers the nodes that lie on no cycle
    inside: csr_array  # the transitions within a component
    across: csr_array

    def total(self, values: Array) -> Array:
        return np.bincount(self.labels, values)


def _components(steps: csr_array) -> _Components:
    _, labels = connected_components(steps, connection="strong")
    links = steps.tocoo()
    inner = labels[links.row] == labels[links.col]
    cyclic = np.bincount(labels[links.row[inner]], minlength=len(labels)) > 0
    inside, across = (
        csr_array((links.data[part], (links.row[part], links.col[part])), shape=steps.shape)
        for part in (inner, ~inner)
    )
    return _Components((np.cumsum(cyclic) * cyclic)[labels], inside, across)


def _balance(sizes: Array, inflow: Array, retention: Array, nodes: int, origins: int) -> tuple[float, Array]:
    """β, and each component's mass, given what flows into it and the share of its mass that it keeps."""

    def masses(beta: float) -> Array:
        return (sizes + beta * inflow) / (1 - beta * retention)

    def excess(beta: float) -> float:
        return beta * (1 + beta * (origins + masses(beta).sum()) / nodes) - odds

    odds = DAMPING / (1 - DAMPING)
    limit = min(odds, (1 - 1e-14) / max(retention.max(initial=0), 1e-3))
    beta = brentq(excess, 0, limit, xtol=1e-16, rtol=1e-15)
    return beta, masses(beta)


def _solve(parts: _Components, fed: Array, nodes: int, origins: int) -> tuple[float, Array, int]:
    """β and x on the inner nodes. `fed` comes to them from the `origins`, which no link enters."""
    sizes = np.bincount(parts.labels)
    scores = np.ones(len(fed))
    for count in range(1, MAX_ITERATIONS + 1):  # noqa: B007
        kept, entering = scores @ parts.inside, fed + scores @ parts.across
        held = np.maximum(parts.total(scores), 1)
        beta, masses = _balance(sizes, parts.total(entering), parts.total(kept) / held, nodes, origins)
        change = 1 + beta * (entering + kept * (masses / held)[parts.labels]) - scores
        scores += _STEP * change
        if np.abs(change).sum() < TOLERANCE * nodes:
            break
    return beta, scores, count


def focus(adjacency: csr_array) -> Focus:
    """φ* of a square matrix of weights, sources in rows. Every row counts as a node."""
    nodes = adjacency.shape[0]
    steps = adjacency.astype(np.float64)
    steps.eliminate_zeros()
    degrees = np.diff(steps.indptr)
    steps.data /= np.repeat(steps.sum(axis=1), degrees)
    entered = np.bincount(steps.indices, minlength=nodes) > 0
    inner = np.flatnonzero(entered & (degrees > 0))
    scores = (~entered & (degrees > 0)).astype(np.float64)
    parts = _components(steps[inner][:, inner])
    beta, scores[inner], iterations = _solve(parts, (scores @ steps)[inner], nodes, int(scores.sum()))
    weights = 1 + beta * (scores @ steps)
    weights /= weights.sum()
    stepped = DAMPING * (weights @ steps + weights[degrees == 0].sum() * weights) + (1 - DAMPING) / nodes
    return Focus(weights, float(np.abs(stepped - weights).sum()), iterations)
