"""Token ids as codes of 0 and 1 that all hold the same number of ones.

Any other token then has a 1 where a token's own code has a 0, so a gate tells them apart exactly.
"""

from itertools import count
from math import comb

import numpy as np

from tru_py.core.aliases import Array

LEAST_WIDTH = 20  # in a narrower code, unrelated tokens overlap too often for attention to match them


def id_width(tokens: int) -> int:
    return next(width for width in count(LEAST_WIDTH, 2) if comb(width, width // 2) >= tokens)


def id_codes(tokens: int) -> Array:
    """(tokens, id_width): distinct codes, drawn at random by their rank among all such codes."""
    width = id_width(tokens)
    ranks = np.random.default_rng(0).choice(comb(width, width // 2), tokens, replace=False)
    codes, ones = np.zeros((tokens, width), np.float32), np.full(tokens, width // 2)
    for place in range(width - 1, -1, -1):
        without = np.array([comb(place, left) for left in range(width // 2 + 1)])[ones]
        codes[:, place] = taken = ranks >= without
        ranks, ones = ranks - taken * without, ones - taken
    return codes
