"""Focus and mix: Kneser-Ney smoothing, written as a prior and a sparse matrix of log-ratios."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array, vstack

from tru_py.core.aliases import Array
from tru_py.passes.sequence.contexts import Contexts

MAX_CELLS = 2_000_000  # past this, rare followers fall back to the parent, so the solve stops growing
DISCOUNT_SCALE = 0.9  # the spine's ridge shrinks rare followers too
MOST_DISCOUNTED = 0.65  # of a count, so that what followed a context once still leads there
PRIOR_COUNT = 0.1


@dataclass(frozen=True, eq=False)
class Mix:
    """p(w | c) = b[c, w] + γ[c]·p(w | parent of c), and a single token's parent is the prior."""

    prior: Array  # q: (tokens,)
    totals: Array  # n: (states,)
    backoffs: Array  # γ: (states,)
    discounted: csr_array  # b: (states, tokens)
    contexts: Contexts
    floor: int  # followers seen at most this often were left to the parent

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

    @cached_property
    def ratios(self) -> csr_array:
        """R = log(1 + b / (γ·p(w | parent))), on the cells of b."""
        states = rows_of(self.discounted)
        parents = np.where(states < self.contexts.tokens, -1, self.contexts.parents[states])
        lower = self.backoffs[states] * self.probabilities(parents, self.discounted.indices)
        return with_cells(self.discounted, np.log1p(self.discounted.data / lower))

    def figures(self) -> dict[str, Any]:
        return {"cells": self.discounted.nnz, "count_floor": self.floor}


def rows_of(matrix: csr_array) -> Array:
    """The row of each stored cell."""
    return np.repeat(np.arange(matrix.shape[0], dtype=np.int32), np.diff(matrix.indptr))


def with_cells(matrix: csr_array, values: Array) -> csr_array:
    """The same cells with other values, as f32."""
    index = (matrix.indices.astype(np.int32, copy=False), matrix.indptr.astype(np.int32, copy=False))
    return csr_array((values.astype(np.float32), *index), shape=matrix.shape)


def _level_counts(followers: csr_array, contexts: Contexts, floor: int) -> list[csr_array]:
    """Counts by level. A context hands its parent one count a follower, or up to `floor` of them."""
    counts = [followers[contexts.levels[-1]]]
    for above, level in zip(contexts.levels[-2::-1], contexts.levels[:0:-1], strict=True):
        children = np.arange(level.stop - level.start)
        gather = csr_array(
            (np.ones(len(children), np.float32), (contexts.parents[level] - above.start, children)),
            shape=(above.stop - above.start, len(children)),
        )
        handed = gather @ with_cells(counts[0], np.minimum(counts[0].data, max(floor, 1)))
        handed.sort_indices()
        counts.insert(0, followers[above] + handed)
    return counts


def _discounts(counts: Array) -> Array:
    """Modified Kneser-Ney's discount of each count. The added counts of counts keep a tiny corpus sound."""
    seen = np.bincount(np.minimum(counts, 5).astype(np.int32), minlength=6)[1:5] + np.array([8, 4, 3, 2])
    ranks = np.arange(1, 4)
    ideal = ranks - (ranks + 1) * seen[0] / (seen[0] + 2 * seen[1]) * seen[1:] / seen[:-1]
    table = np.clip(DISCOUNT_SCALE * ideal, 0.2, MOST_DISCOUNTED * ranks).astype(np.float32)
    return table[np.minimum(counts, 3).astype(np.int32) - 1]


def _discount(counts: csr_array, floor: int) -> tuple[Array, Array, csr_array]:
    """n, γ and b of one level."""
    taken = np.clip(floor, _discounts(counts.data), counts.data)
    totals, spared = (with_cells(counts, values).sum(axis=1) for values in (counts.data, taken))
    discounted = with_cells(counts, (counts.data - taken) / totals[rows_of(counts)]).copy()
    discounted.eliminate_zeros()
    return totals, np.where(totals > 0, spared / np.maximum(totals, 1), 1), discounted


def mix(followers: csr_array, contexts: Contexts) -> Mix:
    """Smooth the (states, tokens) counts of followers under their longest states."""
    exceeding = followers.nnz - np.cumsum(np.bincount(np.minimum(followers.data, 1000), minlength=1001))
    floor = int(np.argmax(exceeding <= MAX_CELLS))
    counts = _level_counts(with_cells(followers, followers.data), contexts, floor)
    prior = np.bincount(counts[0].indices, np.minimum(counts[0].data, max(floor, 1)), contexts.tokens)
    prior = ((prior + PRIOR_COUNT) / (prior + PRIOR_COUNT).sum()).astype(np.float32)
    levels = [_discount(level, floor) for level in counts]
    totals, backoffs = (np.concatenate([level[i] for level in levels], dtype=np.float32) for i in (0, 1))
    discounted = vstack([level[2] for level in levels], format="csr")
    return Mix(prior, totals, backoffs, with_cells(discounted, discounted.data), contexts, floor)
