"""Clifford and rotor attention: the wedge term takes over the antisymmetric part of each head's projection.

A RoPE pair is one complex number. Where a pair's query is its key times |z|·e^{iφ}, the pair scores
|z|·(cos φ · dot + sin φ · wedge): the first term is symmetric in the two positions and the second is
antisymmetric. spec/clifford.md has the derivation.
"""

from dataclasses import replace

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.model import Block, Model
from tru_py.core.wedge import FIRST_BLEND, folded, pair_wedge, unfolded

STEEPEST = 64.0  # the cap on |tan φ|: a purely antisymmetric pair would need an infinite W_skew


def _pairs(weights: Array, heads: int) -> Array:
    """(heads · head size, width) as complex rows: (heads, pairs, width)."""
    rows = weights.astype(np.float64).reshape(heads, -1, 2, weights.shape[1])
    return rows[:, :, 0] + 1j * rows[:, :, 1]


def _rows(pairs: Array) -> Array:
    return np.stack([pairs.real, pairs.imag], -2).reshape(-1, pairs.shape[-1]).astype(np.float32)


def _hermitian_block(block: Block) -> Block:
    projection = block.query.astype(np.float64).T @ block.key
    symmetric, antisymmetric = (projection + projection.T) / 2, (projection - projection.T) / 2
    values, vectors = np.linalg.eigh(symmetric + 1j * antisymmetric)
    order = np.argsort(np.abs(values), kind="stable")  # the strongest go to the slowest pairs
    values, vectors = values[order], vectors[:, order].conj().T
    peaks = vectors[np.arange(len(values)), np.abs(vectors).argmax(axis=1)]
    # The head grows to two rows a pair, which the runtime's 1/√size must not see.
    growth = 2 * len(values) / len(block.query)
    keys = vectors * (np.sqrt(np.abs(values) * growth**0.5) * peaks.conj() / np.abs(peaks))[:, None]
    added = 2 * len(values) - len(block.query)
    return replace(
        block,
        query=_rows(keys * ((1 + 1j) * np.sign(values))[:, None]),
        key=_rows(keys),
        value=np.pad(block.value, ((0, added), (0, 0))),
        output=np.pad(block.output, ((0, 0), (0, added))),
    )


def in_hermitian_form(model: Model) -> Model:
    """A one-head model with the same projections P, refactored so that each pair's query is its key turned.

    The pairs are the eigenvectors of sym(P) + i·antisym(P), so the head has twice the model's width.
    """
    return replace(model, blocks=tuple(_hermitian_block(block) for block in model.blocks))


def _with_wedge(block: Block, heads: int) -> Block:
    queries, keys = _pairs(block.query, heads), _pairs(block.key, heads)
    turn = np.sum(queries * keys.conj(), axis=-1)  # its angle is φ
    # Rounding leaves a trace of an angle between rows that share no direction.
    turn[np.abs(turn) <= 1e-6 * np.linalg.norm(queries, axis=-1) * np.linalg.norm(keys, axis=-1)] = 1
    slopes = np.clip(np.tan(np.angle(turn)), -STEEPEST, STEEPEST)
    return unfolded(block, pair_wedge(slopes * np.exp(FIRST_BLEND)), FIRST_BLEND)  # e^α = σ / (1 − σ)


def with_attention(model: Model, kind: str) -> Model:
    """The same scores under "dot", "clifford" or "rotor" attention. Only "clifford" keeps its W_skew."""
    if kind == "dot":
        return model
    blocks = tuple(_with_wedge(block, model.heads) for block in model.blocks)
    return replace(model, blocks=blocks if kind == "clifford" else tuple(map(folded, blocks)))
