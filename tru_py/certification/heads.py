"""Measures of one attention head, from its weights alone."""

import math

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.anatomy import Head
from tru_py.core.model import Model
from tru_py.core.wedge import query_maps


def _rows(model: Model, index: int) -> slice:
    return slice(index * model.head_size, (index + 1) * model.head_size)


def _miss(weights: Array, model: Model, subspace: str, gain: float) -> float:
    """The largest gap between (head size, width) weights and `gain` times the identity on a subspace."""
    part = model.anatomy.subspaces[subspace]
    if part.width > model.head_size:
        return math.inf
    expected = np.zeros(weights.shape)
    expected[: part.width, part.span] = gain * np.eye(part.width)
    return float(np.abs(weights - expected).max() / max(abs(gain), 0.01))


def value_error(model: Model, head: Head) -> float:
    """How far W_V is from the identity on the subspace that the head reads, and zero elsewhere."""
    return _miss(model.blocks[head.block].value[_rows(model, head.index)], model, head.reads, 1)


def output_error(model: Model, head: Head, gain: float) -> float:
    """How far W_O is from `gain` times the identity into the head's target subspace, relative to `gain`."""
    return _miss(model.blocks[head.block].output[:, _rows(model, head.index)].T, model, head.writes, gain)


def asymmetry(model: Model, block: int, index: int) -> float:
    """‖B − Bᵀ‖/‖B‖ for the form B = W_Q W_Kᵀ that scores a pair of residuals, with any wedge term."""
    layer, rows = model.blocks[block], _rows(model, index)
    query, key = layer.query[rows], layer.key[rows]
    used = query.any(axis=0) | key.any(axis=0)
    queries = query[:, used].T.astype(np.float64)
    if layer.wedge is not None:
        queries = queries @ query_maps(layer)[index]
    form = queries @ key[:, used]
    return float(np.linalg.norm(form - form.T) / (np.linalg.norm(form) or 1))
