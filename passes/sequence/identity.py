"""Token ids as words of a Reed-Muller code, so that a gate can tell any two tokens apart exactly."""

from itertools import combinations

import numpy as np

from tru_py.core.aliases import Array

WIDTH = 32
_PLACES = np.arange(WIDTH)
# The monomials in five bits, lowest degree first: 16 of them give RM(2, 5), and 26 give RM(3, 5).
_MONOMIALS = [sum(1 << bit for bit in bits) for degree in range(4) for bits in combinations(range(5), degree)]


def least_distance(tokens: int) -> int:
    """In how many places any two of the first `tokens` codes differ."""
    return 8 if tokens <= 1 << 16 else 4


def identity_codes(tokens: int) -> Array:
    """(tokens, WIDTH) of ±1."""
    # An odd multiplier shuffles the ids, so that neighbours and opposites in the code are unrelated tokens.
    bits = 16 if tokens <= 1 << 16 else len(_MONOMIALS)
    numbers = np.arange(tokens) * 40_503 % (1 << bits)
    digits = (numbers[:, None] >> np.arange(bits) & 1).astype(np.float32)
    generator = np.array([(_PLACES & monomial) == monomial for monomial in _MONOMIALS[:bits]], np.float32)
    return 1 - 2 * (digits @ generator % 2)
