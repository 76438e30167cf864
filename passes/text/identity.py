"""Token ids as codes of 0 and 1 that all hold the same number of ones.

Any other token then has a 1 where a token's own code has a 0, so a gate tells them apart exactly.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import count
from math import comb

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.vocabulary import Vocabulary
from tru_py.passes.text.counting.opening import Opening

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


@dataclass(frozen=True, eq=False)
class Identities:
    vocabulary: Vocabulary
    opening: Opening

    @cached_property
    def roles(self) -> Array:
        """The token whose rows each token uses: itself, but for the start token."""
        roles = np.arange(len(self.vocabulary), dtype=np.int32)
        if self.vocabulary.adds_start and self.vocabulary.start != self.vocabulary.end:
            roles[self.vocabulary.start] = self.opening.token
        return roles

    @cached_property
    def starts(self) -> Array:
        """1 for the start token and 0 elsewhere."""
        flags = np.zeros(len(self.vocabulary), np.float32)
        flags[self.vocabulary.start] = self.vocabulary.adds_start
        return flags

    @cached_property
    def ids(self) -> Array:
        return id_codes(len(self.vocabulary))[self.roles]
