"""Count models of a walk's next node, smoothed by interpolated Kneser-Ney."""

import numpy as np
from scipy.sparse import csr_array

from tru_py.core.aliases import Array
from tru_py.metrics.bigram import DISCOUNT
from tru_py.tokenizing.words import END, FIRST_WORD


def _interpolated(counts: csr_array, lower: Array) -> Array:
    """(rows, tokens) probabilities: each row's discounted counts, and the freed mass spread as `lower`."""
    totals, kinds = counts.sum(axis=1)[:, None], np.diff(counts.indptr)[:, None]
    probabilities = np.where(totals > 0, DISCOUNT * kinds / np.maximum(totals, 1), 1) * lower
    cells = counts.tocoo()
    probabilities[cells.row, cells.col] += (cells.data - DISCOUNT) / totals[cells.row, 0]
    return probabilities


class WalkCounts:
    """Before a walk's first node stands the end token, as in the stream."""

    def __init__(self, ids: Array, tokens: int) -> None:
        stream = np.append(END, ids).astype(np.int64)
        steps = np.flatnonzero((stream[1:-1] >= FIRST_WORD) & (stream[2:] >= FIRST_WORD))
        before, last, following = stream[steps], stream[steps + 1], stream[steps + 2]
        ones, self.tokens = np.ones(len(steps)), tokens
        self.states, state = np.unique(before * tokens + last, return_inverse=True)
        self.pairs = csr_array((ones, (last, following)), shape=(tokens, tokens))
        # The last row stays empty, for states that no walk visited.
        self.triples = csr_array((ones, (state, following)), shape=(len(self.states) + 1, tokens))
        seen = self.triples.tocoo()
        self.continued = csr_array(
            (np.ones(seen.nnz), (self.states[seen.row] % tokens, seen.col)), self.pairs.shape
        )
        prior = np.bincount(self.pairs.indices, minlength=tokens) + 0.1
        self.prior = prior / prior.sum()

    def first_order(self, last: Array) -> Array:
        return _interpolated(self.pairs[last], self.prior)

    def second_order(self, before: Array, last: Array) -> Array:
        wanted = before.astype(np.int64) * self.tokens + last
        rows = np.searchsorted(self.states, wanted)
        rows[np.append(self.states, -1)[rows] != wanted] = len(self.states)
        return _interpolated(self.triples[rows], _interpolated(self.continued[last], self.prior))
