"""Mix for ct0: M = diag(√φ)·(A + γA²)·diag(√φ), as an operator, since A² is dense around a hub."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from tru_py.core.aliases import Array
from tru_py.passes.common.sparse import among, ends, scaled, sparse_product
from tru_py.passes.common.svd import Operator

TWO_HOP = 0.5  # γ
F64_NODES = 100_000  # larger graphs are factorised in f32, which halves the memory traffic


@dataclass(frozen=True, eq=False)
class Mix:
    """M without its empty rows and columns."""

    operator: Operator
    rows: Array  # (nodes,) mask: the nodes that a link leaves
    columns: Array  # the nodes that a link enters


def _one_and_two_hops(direct: csr_array, first: csr_array, second: csr_array, block: Array) -> Array:
    """(direct + first·second) @ block"""
    return sparse_product(first, sparse_product(second, block), onto=sparse_product(direct, block))


def mix(adjacency: csr_array, focus: Array, two_hop: float = TWO_HOP) -> Mix:
    """M for the graph A and its φ*."""
    dtype = np.float64 if len(focus) <= F64_NODES else np.float32
    rows, columns = ends(adjacency)
    middle = rows & columns
    root, plain = np.sqrt(focus), np.ones(np.count_nonzero(middle))
    direct, first, second = (
        part.astype(dtype)
        for part in (
            scaled(among(adjacency, rows, columns), root[rows], root[columns]),
            scaled(among(adjacency, rows, middle), root[rows], two_hop * plain),
            scaled(among(adjacency, middle, columns), plain, root[columns]),
        )
    )
    back = [csr_array(part.T) for part in (direct, second, first)]
    operator = Operator(
        direct.shape,
        dtype,
        lambda block: _one_and_two_hops(direct, first, second, block),
        lambda block: _one_and_two_hops(back[0], back[1], back[2], block),
    )
    return Mix(operator, rows, columns)
