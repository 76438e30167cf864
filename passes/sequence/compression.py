"""Fitting the attention tables into the embedding, which has no room to hold them whole."""

from dataclasses import dataclass

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.threads import gram, product
from tru_py.passes.sequence.spine import covariance

SHRINKAGE = 1e-4


@dataclass(frozen=True, eq=False)
class Compressed:
    """Table j is about [features, codes] · reads[j]ᵀ · writes[j]ᵀ."""

    codes: Array  # (tokens, code width), with 1 as the largest magnitude of each column
    reads: list[Array]  # (head's rank, features + code width), giving values of magnitude 1 at most
    writes: list[Array]  # (rank, head's rank)

    def table(self, index: int, features: Array) -> Array:
        return product(np.hstack([features, self.codes]), (self.writes[index] @ self.reads[index]).T)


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
) -> Compressed:
    """Regress (tokens, tables, rank) on what the embedding holds anyway, and code what that leaves.

    Errors weigh by how often a token occurs, and by how much they move the logits of frequent tokens.
    """
    weights = (counts / counts.sum()).astype(np.float32)[:, None]
    metric = np.linalg.cholesky(covariance(outputs, weights[:, 0]))
    flat = product(tables.reshape(-1, len(metric)), metric.astype(np.float32)).reshape(len(tables), -1)
    left = flat - product(features, _regress(features, flat, weights))
    codes = product(left, _leading(left, weights, code_width))
    codes /= _peaks(codes)
    known = np.hstack([features, codes])
    reads, writes = [], []
    for fit, rank in zip(np.split(_regress(known, flat, weights), len(ranks), axis=1), ranks, strict=True):
        fitted = product(known, fit)
        directions = _leading(fitted, weights, rank)
        peaks = _peaks(product(fitted, directions))
        reads.append((fit @ directions / peaks).T)
        writes.append(np.linalg.solve(metric.T, directions * peaks).astype(np.float32))
    return Compressed(codes, reads, writes)
