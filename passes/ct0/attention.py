"""Attention for ct0: P = EᵀSE, where S[t, s] weighs the walks of one length from s to t ≠ s."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from tru_py.core.aliases import Array
from tru_py.core.threads import gram
from tru_py.passes.common.sparse import among, ends, sparse_product
from tru_py.passes.common.svd import truncated_svd
from tru_py.passes.ct0.ingest import Graph

EXACT_NODES = 512  # up to this many nodes on cycles, the diagonal of Aˡ is exact
PROBES = 64


def _rescale(block: Array) -> float:
    """Divide a block by its largest entry, in place, and return that. Long walks would leave f32's range."""
    peak = max(block.max(initial=0), -block.min(initial=0)) or 1
    block /= peak
    return float(peak)


def _all_walks(adjacency: csr_array, embedding: Array, longest: int) -> dict[int, Array]:
    """Eᵀ(Aˡ)ᵀE for every ℓ up to `longest`.

    Walks grow from both ends and meet in the middle. After j steps, only the nodes with j links before them
    and j after them can be a middle, so the graph shrinks as the walks grow.
    """
    arriving = leaving = embedding  # (Aᵀ)ʲE and AʲE, on the nodes that remain
    found, scale = {}, 1.0
    for length in range(1, longest + 1, 2):
        stepped = sparse_product(adjacency, leaving)
        found[length] = scale * gram(stepped, arriving)
        middle = np.logical_and(*ends(adjacency))
        leaving = stepped[middle]
        arriving = sparse_product(csr_array(among(adjacency, np.ones_like(middle), middle).T), arriving)
        adjacency = among(adjacency, middle, middle)
        scale *= _rescale(leaving) * _rescale(arriving)
        found[length + 1] = scale * gram(leaving, arriving)
    return found


def _probe_columns(embedding: Array) -> Array:
    """Each node's column of the probe matrix. A node alone in its column gets its exact diagonal entry."""
    nodes, own = len(embedding), PROBES // 2
    if nodes <= EXACT_NODES:
        return np.arange(nodes)
    columns = np.random.default_rng(0).integers(own, PROBES, nodes)
    columns[np.argsort(-np.square(embedding).sum(axis=1), kind="stable")[:own]] = np.arange(own)
    return columns


def _closed_walks(adjacency: csr_array, embedding: Array, lengths: Sequence[int]) -> dict[int, Array]:
    """Eᵀ·diag(Aˡ)·E for each ℓ, from the products of Aˡ with a matrix of random signs."""
    _, labels = connected_components(adjacency, connection="strong")
    cyclic = (np.bincount(labels) > 1)[labels] | (adjacency.diagonal() > 0)
    adjacency, embedding = among(adjacency, cyclic, cyclic), embedding[cyclic]
    cells = np.arange(len(embedding)), _probe_columns(embedding)
    signs = np.random.default_rng(1).choice(np.array([-1, 1], embedding.dtype), len(embedding))
    walked = np.zeros((len(embedding), cells[1].max(initial=0) + 1), embedding.dtype)
    walked[cells] = signs
    found, scale = {}, 1.0
    for length in range(1, max(lengths) + 1):
        walked = sparse_product(adjacency, walked)
        scale *= _rescale(walked)
        if length in lengths:
            diagonal = adjacency.diagonal() / scale if length == 1 else signs * walked[cells]
            found[length] = scale * gram(embedding * diagonal[:, None], embedding)
    return found


def projections(graph: Graph, embedding: Array, lengths: Sequence[int]) -> list[Array]:
    """P for each walk length: (width, width), queries in rows. `embedding` has a row a token."""
    # A node that no link leaves has a zero row and ends every walk, so it adds nothing.
    leaves = ends(graph.adjacency)[0]
    adjacency = among(graph.adjacency, leaves, leaves).astype(embedding.dtype)
    rows = embedding[graph.tokens[leaves]]
    walks, closed = _all_walks(adjacency, rows, max(lengths)), _closed_walks(adjacency, rows, lengths)
    open_walks = (walks[length] - closed[length] for length in lengths)
    # Where every walk is closed, what the subtraction leaves is rounding, which the score gain would amplify.
    return [
        found * (np.abs(found).max() > 1000 * np.finfo(rows.dtype).eps * np.abs(walks[length]).max())
        for length, found in zip(lengths, open_walks, strict=True)
    ]


def query_and_key(projection: Array) -> tuple[Array, Array]:
    """W_Q = U√Σ and W_K = V√Σ of P = UΣVᵀ, as (out, in) matrices."""
    factors = truncated_svd(projection, len(projection))
    return factors.sources().T, factors.targets().T


def symmetric(projection: Array) -> Array:
    """UΣUᵀ, which makes W_K equal W_Q. It is the fault that a directed projection avoids."""
    query, _ = query_and_key(projection)
    return query.T @ query
