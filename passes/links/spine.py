"""Spine: the table of lifts as the product of a source side and a target side."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tru_py.core.aliases import Array
from tru_py.passes.common.sparse import scaled
from tru_py.passes.common.svd import spine_figures, truncated_svd
from tru_py.passes.links.mix import LogitTable

SHARED_RANK = 128  # of the SVD; each further dimension holds one row or one column exactly
_OWN_LIFT = -12.0  # of a node as its own target, where an exact row or column makes that free


@dataclass(frozen=True, eq=False)
class Sides:
    """lifts ≈ left · rightᵀ. The columns are the SVD's, then one a busy source, then one a busy target."""

    left: Array  # (tokens, width); the last columns are empty
    right: Array
    shared: int
    sources: int
    targets: int
    figures: dict[str, Any]


def _busiest(demand: Array, count: int) -> Array:
    return np.sort(np.argsort(-demand, kind="stable")[:count]) if count else np.zeros(0, np.int64)


def factorise(table: LogitTable, rank: int, width: int) -> Sides:
    """A table with no more rows in use than `rank` is held exactly. The sides are padded to `width`."""
    lifts, tokens = table.lifts, len(table.prior)
    used = np.diff(lifts.indptr) > 0
    shared = 0 if used.sum() <= rank else min(rank, SHARED_RANK)
    sources = _busiest(table.activity * used, (rank - shared) // 2 if shared else int(used.sum()))
    other_rows = np.ones(tokens, np.float32)
    other_rows[sources] = 0
    demand = (table.activity * other_rows) @ lifts.power(2) * np.sqrt(table.popularity)
    targets = _busiest(demand, rank - shared - len(sources) if shared else 0)

    left, right = (np.zeros((tokens, width), np.float32) for _ in range(2))
    first, last = shared + len(sources), shared + len(sources) + len(targets)
    left[sources, np.arange(shared, first)] = right[targets, np.arange(first, last)] = 1
    right[:, shared:first] = lifts[sources].T.toarray()
    right[sources, np.arange(shared, first)] = _OWN_LIFT
    left[:, first:last] = lifts[:, targets].toarray()
    left[targets, np.arange(first, last)] = _OWN_LIFT
    left[sources, first:last] = 0
    figures: dict[str, Any] = {}
    if shared:
        # An error costs more in a row that is often asked, and in a column that is often the answer.
        rows, columns = (
            (share * tokens + 0.02).astype(np.float32) ** 0.25 for share in (table.activity, table.popularity)
        )
        other_columns = columns.copy()
        other_columns[targets] = 0
        rest = scaled(lifts, rows * other_rows, other_columns).copy()
        rest.eliminate_zeros()
        spine = truncated_svd(rest, shared, iterations=1)
        np.multiply(spine.left, np.sqrt(spine.values), out=left[:, :shared])
        np.multiply(spine.right, np.sqrt(spine.values), out=right[:, :shared])
        left[:, :shared] /= rows[:, None]
        right[:, :shared] /= columns[:, None]
        figures = spine_figures(rest, spine)
    return Sides(left, right, shared, len(sources), len(targets), figures)
