"""Fitting the attention tables into the embedding, which has no room to hold them whole."""

from dataclasses import dataclass

import numpy as np

from tru_py.core.aliases import Array
from tru_py.passes.common.dense import turned, weighted_gram
from tru_py.passes.text.solving.spine import covariance

SHRINKAGE = 1e-2  # a ridge, as a share of each feature's variance


@dataclass(frozen=True, eq=False)
class Compressed:
    """A table is about [features, codes] · readsᵀ · writesᵀ."""

    codes: Array  # (tokens, code width), of magnitude 1 at most; all tables share them
    reads: Array  # (head's rank, features + code width), giving values of magnitude 1 at most
    writes: Array  # (rank, head's rank)

    def rows(self, features: Array) -> Array:
        return turned(np.hstack([features, self.codes]), self.reads.T @ self.writes.T)


def _regress(moments: Array, known: int) -> Array:
    """The least-squares map from the first `known` columns to the rest, given their second moments."""
    square = moments[:known, :known]
    ridge = SHRINKAGE * (np.diag(square) + np.diag(square).mean())
    return np.linalg.solve(square + np.diag(ridge), moments[:known, known:])


def _leading(moments: Array, count: int) -> Array:
    """The `count` strongest directions, as columns; zeros make up any that are lacking."""
    directions = np.linalg.eigh(moments.astype(np.float32))[1][:, ::-1][:, :count]
    return np.pad(directions, ((0, 0), (0, count - directions.shape[1])))


def _peaks(columns: Array) -> Array:
    return np.maximum(np.abs(columns).max(axis=0), 1e-3)


def compress(
    tables: Array, features: Array, counts: Array, outputs: Array, code_width: int, ranks: list[int]
) -> list[Compressed]:
    """Regress (tables, tokens, rank) on what the embedding holds anyway, and code what that leaves.

    Errors weigh by how often a token occurs, and by how much they move the logits of frequent tokens.
    """
    weights, given = (counts / counts.sum()).astype(np.float32), features.shape[1]
    metric = np.linalg.cholesky(covariance(outputs, weights))
    columns = np.hstack([features, *(turned(table, metric) for table in tables)])
    moments, every = weighted_gram(columns, weights), np.eye(columns.shape[1])
    left = np.vstack([-_regress(moments, given), every[given:, given:]])
    coding = left @ _leading(left.T @ moments @ left, code_width)
    codes = turned(columns, coding)
    known, recoding = np.hstack([features, codes / _peaks(codes)]), coding / _peaks(codes)
    recoding = np.hstack([every[:, :given], recoding, every[:, given:]])
    moments, given, found = recoding.T @ moments @ recoding, known.shape[1], []
    for fit, rank in zip(np.split(_regress(moments, given), len(ranks), axis=1), ranks, strict=True):
        directions = _leading(fit.T @ moments[:given, :given] @ fit, rank)
        reads = (fit @ directions).astype(np.float32)
        peaks = _peaks(turned(known, reads))
        writes = np.linalg.solve(metric.T, directions * peaks).astype(np.float32)
        found.append(Compressed(known[:, features.shape[1] :], (reads / peaks).T, writes))
    return found
