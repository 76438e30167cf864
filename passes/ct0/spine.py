"""Spine for ct0: the embedding E = U√Σ and the target side V√Σ, from the truncated SVD of M."""

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.threads import each, pieces
from tru_py.passes.common.svd import Spine
from tru_py.passes.ct0.ingest import Graph
from tru_py.passes.ct0.mix import Mix


def _by_token(vectors: Array, values: Array, tokens: Array, size: int) -> Array:
    table, roots = np.zeros((size, len(values)), vectors.dtype), np.sqrt(values)

    def fill(piece: slice) -> None:
        table[tokens[piece]] = vectors[piece] * roots

    each(fill, pieces(len(tokens), 16_384))
    return table


def source_side(spine: Spine, mixed: Mix, graph: Graph, size: int) -> Array:
    """E: (size, width), a row a token. The row of a token that no link leaves is exactly zero."""
    return _by_token(spine.left, spine.values, graph.tokens[mixed.rows], size)


def target_side(spine: Spine, mixed: Mix, graph: Graph, size: int) -> Array:
    """V√Σ: (size, width). A link's directed score is its source's row of E times its target's row here."""
    return _by_token(spine.right, spine.values, graph.tokens[mixed.columns], size)
