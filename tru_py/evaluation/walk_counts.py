"""Count models of a walk's next node, smoothed by Kneser-Ney."""

import numpy as np
from scipy.sparse import csr_array

from tru_py.core.aliases import Array
from tru_py.core.vocabulary import END, FIRST_WORD
from tru_py.passes.common.contexts import Contexts
from tru_py.passes.common.kneser_ney import bigram, kneser_ney


class WalkCounts:
    """Before a walk's first node stands the end token, as in the stream."""

    def __init__(self, ids: Array, tokens: int) -> None:
        stream = np.append(END, ids).astype(np.int64)
        steps = np.flatnonzero((stream[1:-1] >= FIRST_WORD) & (stream[2:] >= FIRST_WORD))
        recent, following = np.column_stack([stream[steps + 1], stream[steps]]), stream[steps + 2]
        contexts, ones = Contexts.of(tokens, END, recent), np.ones(len(steps))
        self.pairs = csr_array((ones, (recent[:, 0], following)), shape=(tokens, tokens))
        triples = csr_array((ones, (contexts.longest(recent), following)), shape=(len(contexts), tokens))
        self._first, self._second = bigram(self.pairs), kneser_ney(triples, contexts)

    def first_order(self, last: Array) -> Array:
        return self._first.distributions(last)

    def second_order(self, before: Array, last: Array) -> Array:
        return self._second.distributions(self._second.contexts.longest(np.column_stack([last, before])))
