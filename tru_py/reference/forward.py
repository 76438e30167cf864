"""The llama forward in NumPy, in any precision. In f64 it is the reference for every other runtime."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import expit, softmax

from tru_py.core.aliases import Array
from tru_py.core.errors import TruError
from tru_py.core.model import Block, Model
from tru_py.core.threads import pieces

SILENT_GATE = -45.0  # SiLU is below 2e-18 from here down, which f64 cannot add to a residual
_SPAN = 256  # positions a pass, which bounds the memory of scores and gates


class _Linear:
    """x ↦ W x, on the columns of W that are not all zero. Compiled matrices are mostly such columns."""

    def __init__(self, weights: Array, dtype: Any) -> None:
        used = np.flatnonzero(weights.any(axis=0))
        self.used = used if len(used) < weights.shape[1] else slice(None)
        self.weights = weights[:, self.used].astype(dtype, order="C", copy=False)

    def __call__(self, inputs: Array) -> Array:
        flat = inputs.reshape(-1, inputs.shape[-1])[:, self.used]
        return (flat @ self.weights.T).reshape(*inputs.shape[:-1], -1)


@dataclass(frozen=True, eq=False)
class BlockTrace:
    """What one block did at the positions of one pass."""

    residual: Array  # (batch, positions, width), as it entered
    queries: Array  # (batch, heads, positions, head size), after RoPE and any wedge term
    keys: Array  # (batch, heads, positions so far, head size)
    values: Array
    attention: Array  # (batch, heads, positions, positions so far)
    mixed: Array  # (batch, heads, positions, head size), before W_O
    live_units: Array  # the units whose gate rose above SILENT_GATE
    activations: Array  # (batch, positions, live units)


@dataclass
class Cache:
    """Keys and values of the positions so far, by block."""

    length: int = 0
    blocks: dict[int, tuple[Array, Array]] = field(default_factory=dict)

    def extend(self, block: int, keys: Array, values: Array) -> tuple[Array, Array]:
        if block in self.blocks:
            old_keys, old_values = self.blocks[block]
            keys, values = np.concatenate([old_keys, keys], 2), np.concatenate([old_values, values], 2)
        self.blocks[block] = keys, values
        return keys, values


def rope_frequencies(theta: float, head_size: int) -> Array:
    """Radians a position for each pair of a head, fastest first."""
    return theta ** (-np.arange(0, head_size, 2) / head_size)


def rotate(vectors: Array, angles: Array) -> Array:
    """Turn each pair (2i, 2i + 1) of the last axis by its angle."""
    cos, sin = np.cos(angles).astype(vectors.dtype), np.sin(angles).astype(vectors.dtype)
    even, odd = vectors[..., 0::2], vectors[..., 1::2]
    return np.stack([even * cos - odd * sin, even * sin + odd * cos], -1).reshape(vectors.shape)


class Forward:
    """Runs a model on ids of shape (positions,) or (batch, positions)."""

    def __init__(self, model: Model, dtype: Any = np.float64, rotation: bool = True) -> None:
        self.model = model
        self.dtype = dtype
        self.rotation = rotation  # False leaves RoPE out, to measure what it does
        self._head = _Linear(model.output_head, dtype)
        self._maps = [
            {
                name: _Linear(getattr(block, name), dtype)
                for name in ("query", "key", "value", "output", "gate")
            }
            for block in model.blocks
        ]

    def logits(self, ids: Any, cache: Cache | None = None) -> Array:
        """The logits after every position."""
        return self.read_out(self.residual(ids, cache))

    def read_out(self, residual: Array) -> Array:
        """Logits from the last residual. A NaN or an infinity is an error."""
        logits = self._head(self.normalise(residual, self.model.output_norm))
        if not np.isfinite(logits).all():
            raise TruError("the model gave a score that is not finite")
        return logits

    def residual(self, ids: Any, cache: Cache | None = None, trace: list[BlockTrace] | None = None) -> Array:
        """The residual after the last block. `cache` is continued, and `trace` gains one item a block."""
        ids = np.asarray(ids)
        batch = np.atleast_2d(ids)
        cache = Cache() if cache is None else cache
        spans = pieces(batch.shape[1], _SPAN) if trace is None else [slice(None)]
        parts = [self._advance(batch[:, span], cache, trace) for span in spans]
        return np.concatenate(parts, 1).reshape(*ids.shape, -1)

    def scale(self, residual: Array) -> Array:
        """RMSNorm's factor at each position."""
        return (np.mean(residual * residual, -1, keepdims=True) + self.model.norm_epsilon) ** -0.5

    def normalise(self, residual: Array, weights: Array) -> Array:
        return residual * self.scale(residual) * weights.astype(self.dtype)

    def _advance(self, ids: Array, cache: Cache, trace: list[BlockTrace] | None) -> Array:
        model = self.model
        positions = cache.length + np.arange(ids.shape[1])
        cache.length += ids.shape[1]
        angles = np.outer(positions * self.rotation, rope_frequencies(model.rope_theta, model.head_size))
        future = np.arange(cache.length) > positions[:, None]
        residual = model.embedding[ids].astype(self.dtype)
        for index, (block, maps) in enumerate(zip(model.blocks, self._maps, strict=True)):
            normed = self.normalise(residual, block.attention_norm)
            queries, keys, values = (
                maps[name](normed).reshape(*ids.shape, model.heads, -1).swapaxes(1, 2)
                for name in ("query", "key", "value")
            )
            queries = self._blend(block, rotate(queries, angles))
            keys, values = cache.extend(index, rotate(keys, angles), values)
            scores = queries @ keys.swapaxes(2, 3) * model.head_size**-0.5
            attention = softmax(np.where(future, -np.inf, scores), axis=-1)
            mixed = attention @ values
            attended = residual + maps["output"](mixed.swapaxes(1, 2).reshape(*ids.shape, -1))
            live, activations, written = self._feed(block, maps["gate"], attended)
            if trace is not None:
                trace.append(BlockTrace(residual, queries, keys, values, attention, mixed, live, activations))
            residual = attended + written
        return residual

    def _blend(self, block: Block, queries: Array) -> Array:
        """Clifford attention as a linear map of the query: σ(α)·q + (1 − σ(α))·q W_skew."""
        if block.wedge is None or block.blend is None:
            return queries
        share = expit(block.blend.astype(self.dtype))[:, None, None]
        return share * queries + (1 - share) * (queries @ block.wedge.astype(self.dtype))

    def _feed(self, block: Block, gate: _Linear, residual: Array) -> tuple[Array, Array, Array]:
        normed = self.normalise(residual, block.feed_norm).reshape(-1, self.model.width)
        gates = gate(normed)
        live = np.flatnonzero(~(gates.max(axis=0) <= SILENT_GATE))  # a NaN stays live, to be reported
        chosen = live if len(live) < len(block.gate) else slice(None)
        gates = gates[:, chosen]
        activations = gates * expit(gates) * (normed @ block.up[chosen].T.astype(self.dtype, copy=False))
        written = activations @ block.down[:, chosen].T.astype(self.dtype, copy=False)
        return live, activations.reshape(*residual.shape[:-1], len(live)), written.reshape(residual.shape)
