"""Attention that falls as a power of age, as a Fourier series over a head's RoPE pairs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.prefixes import Prefixes
from tru_py.reference.forward import rope_frequencies

CONTEXT_LENGTH = 1024
THETA = 1000.0  # the slowest pair turns about a radian over the context, so every pair helps the series
REST = 16.0  # the start token's weight, where the last item has 1. A sum of weights levels off here
RIDGE = 1e-3  # keeps the coefficients small, so that an f16 cache does not disturb their sum
# The last item's row stays in the stream. This share of the law's first step leaves a smooth rest to fit.
OWN_SHARE, LEAST_OWN = 0.7, 1 / 16


@dataclass(frozen=True)
class PowerLaw:
    """An item of age a (0 for the last) weighs about (a + 1)^−exponent."""

    exponent: float
    head_size: int

    @property
    def own(self) -> float:
        """The part of the last item's weight that its embedding gives."""
        return max(OWN_SHARE * (1 - 2**-self.exponent), LEAST_OWN)

    @cached_property
    def _waves(self) -> Array:
        """(ages, head size): what each coordinate of a query scores on a key of (1, 0) in every pair."""
        angles = np.outer(np.arange(CONTEXT_LENGTH), rope_frequencies(THETA, self.head_size))
        return np.stack([np.cos(angles), -np.sin(angles)], -1).reshape(CONTEXT_LENGTH, -1)

    @cached_property
    def query(self) -> Array:
        """By least squares on the log-weights, in which each octave of ages counts alike."""
        places = np.arange(CONTEXT_LENGTH) + 1.0
        scores = np.log((places**-self.exponent - self.own * (places == 1)) / REST)
        weighted = self._waves.T / places
        return np.linalg.solve(weighted @ self._waves + RIDGE * np.eye(self.head_size), weighted @ scores)

    def weights(self, prompts: Prefixes) -> Array:
        """Of each cell, as the head and the embedding give them. The start token scores 0."""
        odds = np.exp(self._waves @ self.query)[prompts.ages]
        totals = 1 + np.bincount(prompts.owners, odds)[prompts.owners]
        return (REST * odds / totals + self.own * (prompts.ages == 0)).astype(np.float32)
