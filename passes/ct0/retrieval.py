"""Retrieval for ct0: each layer adds c times what its head attended to, with W_V = I and W_O = c·I."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.anatomy import Anatomy, Head, Subspace
from tru_py.core.model import Block

SPINE = "spine"


def retrieval_block(query: Array, key: Array, gain: float) -> Block:
    """One layer. Its feed-forward does nothing."""
    identity = np.eye(len(query))
    idle = Block.idle(len(query), len(query))
    return replace(idle, query=query, key=key, value=identity, output=gain * identity)


def retrieval_anatomy(width: int, lengths: Sequence[int], directed: Sequence[bool], gain: float) -> Anatomy:
    heads = tuple(
        Head(
            block,
            0,
            f"walks of length {length}",
            "retrieval",
            f"copies earlier tokens from which walks of length {length} reach this one",
            SPINE,
            SPINE,
            gain,
            directed[block],
        )
        for block, length in enumerate(lengths)
    )
    return Anatomy({SPINE: Subspace(0, width, "the embedding U√Σ, and what the heads retrieve of it")}, heads)
