"""Fitting the attention tables into the embedding, which has no room to hold them whole."""

from dataclasses import dataclass

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.threads import gram, product
from tru_py.passes.sequence.spine import covariance

SHRINKAGE = 1e-4  # a ridge, as a share of each feature's variance


@dataclass(frozen=True, eq=False)
class Compressed:
    """A table is about known · readsᵀ · writesᵀ."""

    known: Array  # (tokens, features + code width); no code is above 1 in magnitude
    reads: Array  # (head's rank, features + code width), giving values of magnitude 1 at most
    writes: Array  # (rank, head's rank)

    def rows(self, tokens: Array) -> Array:
        return self.known[tokens] @ self.reads.T @ self.writes.T


def _regress(features: Array, targets: Array, weights: Array) -> Array:
    weighted = features * weights
    square = gram(weighted, features)
    square[np.diag_indices_from(square)] += SHRINKAGE * (np.diag(square) + np.diag(square).mean())
    return np.linalg.solve(square, gram(weighted, targets)).astype(np.float32)


def _leading(rows: Array, weights: Array, count: int) -> Array:
    """The `count` strongest directions of weighted rows, as columns; zeros make up any that are lacking."""
    directions = np.linalg.eigh(gram(rows * weights, rows))[1][:, ::-1][:, :count]
    return np.pad(directions, ((0, 0), (0, count - directions.shape[1]))).astype(np.float32)


def _peaks(columns: Array) -> Array:
    return np.maximum(np.abs(columns).max(axis=0), 1e-3)


def compress(
    tables: Array, features: Array, counts: Array, outputs: Array, code_width: int, ranks: list[int]
) -> list[Compressed]:
    """Regress (tables, tokens, rank) on what the embedding holds anyway, and code what that leaves.

    Errors weigh by how often a token occurs, and by how much they move the logits of frequent tokens.
    """
    weights = (counts / counts.sum()).astype(np.float32)[:, None]
    metric = np.linalg.cholesky(covariance(outputs, weights[:, 0]))
    flat = product(tables.reshape(-1, len(metric)), metric.astype(np.float32))
    flat = np.hstack(list(flat.reshape(tables.shape)))
    left = flat - product(features, _regress(features, flat, weights))
    codes = product(left, _leading(left, weights, code_width))
    codes /= _peaks(codes)
    known = np.hstack([features, codes])
    found = []
    for fit, rank in zip(np.split(_regress(known, flat, weights), len(ranks), axis=1), ranks, strict=True):
        fitted = product(known, fit)
        directions = _leading(fitted, weights, rank)
        peaks = _peaks(product(fitted, directions))
        writes = np.linalg.solve(metric.T, directions * peaks).astype(np.float32)
        found.append(Compressed(known, (fit @ directions / peaks).T, writes))
    return found
