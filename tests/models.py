"""Small models with random weights."""

import numpy as np

from tru_py.core.model import Block, Model
from tru_py.core.vocabulary import Vocabulary


def bare_vocabulary(size):
    return Vocabulary(
        {
            "tokenizer.ggml.tokens": [f"t{index}" for index in range(size)],
            "tokenizer.ggml.bos_token_id": 0,
            "tokenizer.ggml.eos_token_id": 1,
        }
    )


def random_model(vocabulary=None, seed=0, width=32, heads=2, blocks=2, units=64):
    vocabulary = vocabulary or bare_vocabulary(40)
    rng = np.random.default_rng(seed)

    def weights(*shape):
        return (rng.normal(size=shape) / shape[-1] ** 0.5).astype(np.float32)

    def block():
        idle = vars(Block.idle(width, width, units))
        return Block(**{name: weights(*w.shape) + (w.ndim == 1) for name, w in idle.items() if w is not None})

    size = len(vocabulary)
    layers = tuple(block() for _ in range(blocks))
    return Model(
        vocabulary,
        weights(size, width),
        layers,
        1 + weights(width),
        weights(size, width),
        heads,
        1e4,
        2**-17,
        256,
    )
