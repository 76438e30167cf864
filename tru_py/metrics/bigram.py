"""The bigram baseline: interpolated Kneser-Ney with one fixed discount."""

import numpy as np
from scipy.sparse import csr_array

from tru_py.core.aliases import Array
from tru_py.core.compiled import Score

DISCOUNT = 0.75


def bigram_log_probabilities(pairs: csr_array, previous: Array, following: Array) -> Array:
    """log p(following | previous), from (tokens, tokens) counts of adjacent pairs."""
    seen = pairs > 0
    continuation = seen.sum(axis=0) + 0.1
    backed_off = continuation[following] / continuation.sum()
    totals, kinds = pairs.sum(axis=1)[previous], seen.sum(axis=1)[previous]
    mass = np.maximum(pairs[previous, following] - DISCOUNT, 0) + DISCOUNT * kinds * backed_off
    return np.log(np.where(totals > 0, mass / np.maximum(totals, 1), backed_off))


def held_back_perplexity(loss: float, pairs: csr_array, previous: Array, following: Array) -> Score:
    """A model's mean `loss` on the held-back tokens `following`, beside a bigram model of the rest."""
    bigram = float(np.exp(-bigram_log_probabilities(pairs, previous, following).mean()))
    data = f"{len(following):,} held-back tokens of the input, by a model of the rest"
    return Score("perplexity", float(np.exp(loss)), {"bigram": bigram}, data)
