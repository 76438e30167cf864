"""The codes through which the output head reads sparse rows: a row is stored as Σ weight · code."""

import numpy as np

from tru_py.core.aliases import Array
from tru_py.tokenizing.words import FIRST_WORD


def item_codes(tokens: int, width: int) -> Array:
    """(tokens, width) of unit length: the identity where it fits, else random signs.

    Random codes add noise of |row|/√width to each score. A truncated SVD of that width ranks worse, since it
    drops the rare items' rows whole.
    """
    if tokens - FIRST_WORD <= width:
        return np.eye(tokens, width, -FIRST_WORD, np.float32)
    signs = np.random.default_rng(0).integers(2, size=(tokens, width), dtype=np.int8) * 2 - 1
    signs[:FIRST_WORD] = 0
    return signs * np.float32(width**-0.5)
