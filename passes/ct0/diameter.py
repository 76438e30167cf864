"""The diameter that sets each layer's walk length."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order

MAX_DIAMETER = 32  # each step of a walk costs a pass over the links, so a long chain must not set it
SWEEPS = 3


def diameter(adjacency: csr_array) -> int:
    """An estimate on the undirected graph, by breadth-first sweeps.

    The first starts at the node of highest degree, and each later one where the last one ended.
    """
    undirected = csr_array(adjacency + adjacency.T)
    start, longest = int(np.argmax(np.diff(undirected.indptr))), 0
    for _ in range(SWEEPS):
        order, parents = breadth_first_order(undirected, start)
        start, depth = int(order[-1]), 0
        node = start
        while parents[node] >= 0 and depth < MAX_DIAMETER:
            node, depth = parents[node], depth + 1
        longest = max(longest, depth)
    return longest


def walk_lengths(diameter: int, layers: int) -> list[int]:
    """ℓ = 1 + ⌊l·diameter/L⌋ for each layer l of L."""
    return [1 + layer * diameter // layers for layer in range(layers)]
