"""Attention by position alone, as a Fourier series in distance over a head's RoPE pairs."""

import numpy as np

from tru_py.core.aliases import Array
from tru_py.passes.circuit.component import HeadWeights
from tru_py.passes.circuit.residual import Residual

SHARPNESS = 64.0  # any other position scores at least 30 lower
START_MARGIN = 15.0  # the start token scores this much lower, so it wins where the prompt is too short


def attend_back(head: HeadWeights, residual: Residual, offset: int, frequencies: Array) -> None:
    """Score SHARPNESS · Σ cos(ω·(distance − offset)) over the first pairs, which have these frequencies."""
    one, start, rows = residual.at("constant"), residual.at("start"), 2 * np.arange(len(frequencies))
    head.query[rows, one] = SHARPNESS * np.cos(offset * frequencies)
    head.query[rows + 1, one] = -SHARPNESS * np.sin(offset * frequencies)
    head.key[rows, one], head.key[rows, start] = 1, -1
    head.query[-1, one], head.key[-1, start] = SHARPNESS * len(rows) - START_MARGIN, 1
