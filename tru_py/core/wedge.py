"""Clifford attention as a linear map of the query, and its fold into plain attention."""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from tru_py.core.aliases import Array
from tru_py.core.model import Block

FIRST_BLEND = 0.5  # α, where compiling sets it and training starts it
DOT_BLEND = 40.0  # an α whose σ is exactly 1 in f64, which makes a head plain


def pair_wedge(angles: Array) -> Array:
    """The W_skew that acts within RoPE pairs: (heads, pairs) strengths to (heads, size, size)."""
    heads, pairs = angles.shape
    upper = np.zeros((heads, 2 * pairs, 2 * pairs), angles.dtype)
    upper[:, 2 * np.arange(pairs), 2 * np.arange(pairs) + 1] = angles
    return upper - upper.swapaxes(1, 2)


def query_maps(block: Block) -> Array:
    """σ(α)·I + (1 − σ(α))·W_skew for each head of a Clifford block. A head scores q · map · kᵀ."""
    assert block.wedge is not None and block.blend is not None
    share = expit(block.blend.astype(np.float64))[:, None, None]
    return share * np.eye(block.wedge.shape[-1]) + (1 - share) * block.wedge


def mapped_query(block: Block, maps: Array) -> Array:
    """The W_Q whose queries are the block's own times `maps`, head by head."""
    by_head = block.query.reshape(len(maps), -1, block.query.shape[1])
    return (maps.swapaxes(1, 2) @ by_head).reshape(block.query.shape).astype(np.float32)


def folded(block: Block) -> Block:
    """The plain block with the same scores. W_skew must act within pairs, so that it commutes with RoPE."""
    return replace(block, query=mapped_query(block, query_maps(block)), wedge=None, blend=None)


def unfolded(block: Block, wedge: Array, blend: float) -> Block:
    """The Clifford block with this W_skew, which acts within pairs, and the same scores as a plain block."""
    block = replace(block, wedge=wedge.astype(np.float32), blend=np.full(len(wedge), blend, np.float32))
    return replace(block, query=mapped_query(block, np.linalg.inv(query_maps(block))))
