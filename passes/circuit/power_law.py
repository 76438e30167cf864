"""Attention that falls as a power of age, as a Fourier series over a head's RoPE pairs."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from tru_py.core.aliases import Array
from tru_py.reference.forward import rope_frequencies

CONTEXT_LENGTH = 2048
THETA = 4000.0  # the two slowest pairs turn less than two radians over the context, so they can shut a head
RIDGE = 1e-3  # keeps the coefficients small, so that an f16 cache does not disturb their sum
# The last node's row stays in the stream. This share of the law's first step leaves a smooth rest to fit.
OWN_SHARE, LEAST_OWN = 0.7, 1 / 16


@dataclass(frozen=True)
class PowerLaw:
    """The nth newest node weighs about n^−exponent, until the sum of the weights levels off at `rest`."""

    exponent: float
    head_size: int
    first: int = 0  # the newest node's age, in tokens
    step: int = 1  # tokens from one node to the next
    rest: float = 16.0

    @property
    def own(self) -> float:
        """The part of the last token's weight that its embedding gives."""
        return max(OWN_SHARE * (1 - 2**-self.exponent), LEAST_OWN)

    @property
    def query(self) -> Array:
        """For a key of (1, 0) in every pair but the slowest."""
        return _series(self)[0]

    def weights(self, ages: Array, owners: Array) -> Array:
        """Of nodes at these ages in these prompts. The start token scores 0, and takes the rest."""
        odds = _series(self)[1][ages]
        return (self.rest * odds / (1 + np.bincount(owners, odds)[owners])).astype(np.float32)


@cache
def _series(law: PowerLaw) -> tuple[Array, Array]:
    """The query and its odds by age, by least squares on the log-weights. Each octave counts alike."""
    ages = np.arange(CONTEXT_LENGTH)
    angles = np.outer(ages, rope_frequencies(THETA, law.head_size)[:-1])
    waves = np.stack([np.cos(angles), -np.sin(angles)], -1).reshape(CONTEXT_LENGTH, -1)
    places = 1 + np.maximum(ages - law.first, 0) / law.step
    scores = np.log((places**-law.exponent - law.own * (ages == 0) * (law.first == 0)) / law.rest)
    weighted = waves.T / places
    query = np.linalg.solve(weighted @ waves + RIDGE * np.eye(waves.shape[1]), weighted @ scores)
    return query, np.exp(waves @ query)
