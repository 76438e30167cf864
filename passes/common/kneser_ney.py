"""Modified Kneser-Ney smoothing, written as a prior and a sparse matrix of discounted counts."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array, vstack

from tru_py.core.aliases import Array
from tru_py.core.threads import each, kernel, pieces
from tru_py.passes.common.contexts import Contexts
from tru_py.passes.common.sparse import rows_of, with_cells

PRIOR_COUNT = 0.1  # added to each token, so that none is impossible
LEAST_DISCOUNT = 0.2  # so that every state leaves something to its parent
_COUNTS_OF_COUNTS = np.array([8, 4, 3, 2])  # added to those of the data, which keeps a tiny corpus sound


@kernel
def _back_off(
    first: int,
    stop: int,
    cells: tuple[Array, Array, Array],
    parents: Array,
    backoffs: Array,
    prior: Array,
    lower: Array,
) -> None:
    """γ·p(w | parent) in the cells of these states. A parent has every follower of its children."""
    starts, words, discounted = cells
    for state in range(first, stop):
        parent = parents[state]
        theirs = words[starts[parent] : starts[parent + 1]]
        for cell in range(starts[state], starts[state + 1]):
            above = starts[parent] + np.searchsorted(theirs, words[cell])
            lower[cell] = backoffs[state] * (
                prior[words[cell]] if parent == state else discounted[above] + lower[above]
            )


@dataclass(frozen=True, eq=False)
class KneserNey:
    """p(w | c) = b[c, w] + γ[c]·p(w | parent of c), and a single token's parent is the prior."""

    prior: Array  # q: (tokens,)
    totals: Array  # n: (states,)
    backoffs: Array  # γ: (states,)
    discounted: csr_array  # b: (states, tokens)
    contexts: Contexts

    def probabilities(self, states: Array, words: Array) -> Array:
        """p(word | state) for each pair. The state -1 stands for the prior."""
        found, share = np.zeros(len(states), np.float32), np.ones(len(states), np.float32)
        at = np.flatnonzero(states >= 0)
        states = states[at]
        while len(at):
            found[at] += share[at] * self.discounted[states, words[at]]
            share[at] *= self.backoffs[states]
            longer = states >= self.contexts.tokens
            at, states = at[longer], self.contexts.parents[states[longer]]
        return found + share * self.prior[words]

    def distributions(self, states: Array) -> Array:
        """(states, tokens)"""
        lower = np.tile(self.prior, (len(states), 1))
        if (longer := states >= self.contexts.tokens).any():
            lower[longer] = self.distributions(self.contexts.parents[states[longer]])
        return self.discounted[states].toarray() + self.backoffs[states, None] * lower

    @cached_property
    def ratios(self) -> csr_array:
        """R = log(1 + b / (γ·p(w | parent))), on the cells of b."""
        cells, lower = self.discounted, np.empty(self.discounted.nnz, np.float32)
        matrix, parents = (cells.indptr, cells.indices, cells.data), self.contexts.parents
        for level in self.contexts.levels:
            parts = [
                (level.start + part.start, level.start + part.stop)
                for part in pieces(level.stop - level.start, 4096)
            ]
            each(lambda ends: _back_off(*ends, matrix, parents, self.backoffs, self.prior, lower), parts)
        return with_cells(cells, np.log1p(cells.data / lower))


def _level_counts(followers: csr_array, contexts: Contexts) -> list[csr_array]:
    """Counts by level. A context hands its parent one count for each distinct follower."""
    counts = [followers[contexts.levels[-1]]]
    for above, level in zip(contexts.levels[-2::-1], contexts.levels[:0:-1], strict=True):
        children = np.arange(level.stop - level.start)
        gather = csr_array(
            (np.ones(len(children), np.float32), (contexts.parents[level] - above.start, children)),
            shape=(above.stop - above.start, len(children)),
        )
        handed = gather @ with_cells(counts[0], np.ones(counts[0].nnz))
        handed.sort_indices()
        counts.insert(0, followers[above] + handed)
    return counts


def _discount(counts: csr_array, scale: float, most: float) -> tuple[Array, Array, csr_array]:
    """n, γ and b of one level."""
    capped, ranks = np.minimum(counts.data, 5).astype(np.int32), np.arange(1, 4)
    seen = np.bincount(capped, minlength=6)[1:5] + _COUNTS_OF_COUNTS
    ideal = ranks - (ranks + 1) * seen[0] / (seen[0] + 2 * seen[1]) * seen[1:] / seen[:-1]
    taken = np.clip(scale * ideal, LEAST_DISCOUNT, most * ranks).astype(np.float32)[np.minimum(capped, 3) - 1]
    totals, spared = (with_cells(counts, values).sum(axis=1) for values in (counts.data, taken))
    discounted = with_cells(counts, (counts.data - taken) / totals[rows_of(counts)])
    return totals, np.where(totals > 0, spared / np.maximum(totals, 1), 1), discounted


def kneser_ney(followers: csr_array, contexts: Contexts, scale: float = 1.0, most: float = 0.95) -> KneserNey:
    """Smooth the (states, tokens) counts of followers under their longest states.

    The usual discounts are multiplied by `scale`, and take at most the share `most` of a count.
    """
    counts = _level_counts(with_cells(followers, followers.data), contexts)
    prior = np.bincount(counts[0].indices, minlength=contexts.tokens) + PRIOR_COUNT
    levels = [_discount(level, scale, most) for level in counts]
    totals, backoffs = (np.concatenate([level[i] for level in levels], dtype=np.float32) for i in (0, 1))
    discounted = vstack([level[2] for level in levels], format="csr")
    discounted.sort_indices()
    prior = (prior / prior.sum()).astype(np.float32)
    return KneserNey(prior, totals, backoffs, with_cells(discounted, discounted.data), contexts)


def bigram(pairs: csr_array) -> KneserNey:
    """From (tokens, tokens) counts of adjacent pairs."""
    return kneser_ney(pairs, Contexts(pairs.shape[0], -1, np.empty(0, np.int64)))
