"""ct0's two calibrations: the output gain c, and the scale of each layer's attention scores."""

import math

import numpy as np

from tru_py.core.aliases import Array

MAX_GAIN = 64
MAX_SCORE = 1000  # keeps queries and keys far inside f16, and a runtime's f32 softmax near the reference


def output_gain(spectrum: Array) -> float:
    """c = clamp(1 + log₂(σ₁/σ_k), 1, 64), over the singular values that are not zero."""
    kept = spectrum[spectrum > 0]
    return float(np.clip(1 + math.log2(kept[0] / kept[-1]), 1, MAX_GAIN))


def score_gain(projection: Array, links: Array, epsilon: float, context_length: int) -> float:
    """The factor on P that gives links a score of ln(context length), in root mean square.

    One key with that score outweighs a whole context of keys that score zero. `links` holds the
    embeddings at the two ends of a sample of links: (links, 2, width).
    """
    peak = np.abs(projection).max()
    if peak < 1e-250:  # no walk of this length, or none whose weight f64 can hold
        return 1.0
    sources, targets = (links / np.sqrt(np.mean(links * links, -1, keepdims=True) + epsilon)).swapaxes(0, 1)
    unit, root_width = projection / peak, math.sqrt(len(projection))
    typical = np.sqrt(np.mean(np.square(((targets @ unit) * sources).sum(axis=1)))) / root_width
    largest = np.linalg.norm(unit, 2) * root_width  # RMSNorm's outputs are at most √d long
    return float(1 / max(typical / math.log(context_length), largest / MAX_SCORE) / peak)
