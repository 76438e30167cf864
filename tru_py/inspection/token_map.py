"""A flat map of the embedding."""

from dataclasses import dataclass

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.model import Model
from tru_py.passes.common.svd import truncated_svd

MAPPED = 1000  # tokens


@dataclass(frozen=True, eq=False)
class TokenMap:
    tokens: Array  # the most prominent first
    points: Array  # (tokens, 2)


def token_map(model: Model) -> TokenMap:
    """The two principal components of the prominent tokens' directions.

    Only the columns that the output head reads count, since the others hold random codes. A token's
    prominence is its prior, or its length in a model that has none.
    """
    columns = np.asarray(model.output_head.any(axis=0))
    prominence = np.einsum("ij,ij->i", model.embedding, model.embedding)
    if constant := model.anatomy.subspaces.get("constant"):
        span = constant.span
        prominence = model.output_head[:, span] @ (model.embedding[0, span] * model.output_norm[span])
        columns[span] = False
    tokens = np.argsort(-prominence, kind="stable")[:MAPPED]
    rows = model.embedding[tokens][:, columns].astype(np.float64)
    lengths = np.linalg.norm(rows, axis=1)
    placed = np.isfinite(lengths) & (lengths > 0)
    directions = rows[placed] / lengths[placed, None]
    flat = truncated_svd(directions - directions.sum(axis=0) / max(len(directions), 1), 2)
    return TokenMap(tokens[placed], flat.left * flat.values)
