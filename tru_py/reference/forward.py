"""The llama forward in NumPy, in any precision. In f64 it is the reference for every other runtime."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit, logsumexp

from tru_py.core.aliases import Array
from tru_py.core.errors import TruError
from tru_py.core.model import Block, Model
from tru_py.core.panels import Panels
from tru_py.core.threads import pieces
from tru_py.reference.screening import SILENT_GATE, Screen

_SPAN = 256  # positions a pass, which bounds the memory of scores and gates
_WORTH_PACKING = 32  # rows of f32


class _Linear:
    """x ↦ W x, on the columns of W that are not all zero. Compiled matrices are mostly such columns."""

    def __init__(self, weights: Array, dtype: Any) -> None:
        used = np.flatnonzero(weights.any(axis=0))
        self.used = used if len(used) < 0.9 * weights.shape[1] else None
        self.weights = self.narrowed(weights).astype(dtype, order="C", copy=False)

    def narrowed(self, rows: Array) -> Array:
        return rows if self.used is None else rows.take(self.used, axis=1)

    @cached_property
    def panels(self) -> Panels:
        return Panels(self.weights)

    def __call__(self, inputs: Array) -> Array:
        flat = self.narrowed(inputs.reshape(-1, inputs.shape[-1]))
        is_packed = flat.dtype == np.float32 and len(flat) >= _WORTH_PACKING
        found = self.panels.products(flat) if is_packed else flat @ self.weights.T
        return found.reshape(*inputs.shape[:-1], len(self.weights))


class _FeedForward:
    """SwiGLU, on the neurons that are not silent."""

    def __init__(self, block: Block, dtype: Any) -> None:
        self.block, self.screen = block, Screen(block.gate)
        rest = self.screen.rest
        self.gate = _Linear(block.gate if len(rest) == len(block.gate) else block.gate[rest], dtype)

    def __call__(self, normed: Array) -> tuple[Array, Array, Array]:
        """The live neurons, their activations, and what they write. `normed` is (positions, width)."""
        block, neurons, gates = self.block, self.screen.rest, self.gate(normed)
        if len(candidates := self.screen.candidates(normed)):
            neurons = np.concatenate([neurons, candidates])
            gates = np.concatenate([gates, normed @ block.gate[candidates].T.astype(normed.dtype)], axis=1)
        live = ~(gates.max(axis=0, initial=-np.inf) <= SILENT_GATE)  # a NaN stays live, to be reported
        up, down = block.up, block.down
        if not (live.all() and len(self.screen.rest) == len(up)):
            neurons, gates = neurons[live], gates.compress(live, axis=1)
            up, down = up[neurons], down.take(neurons, axis=1)
        activations = _silu(gates) * (normed @ up.T.astype(normed.dtype, copy=False))
        return neurons, activations, activations @ down.T.astype(normed.dtype, copy=False)


def _finite(scores: Array) -> Array:
    if not np.isfinite(scores).all():
        raise TruError("the model gave a score that is not finite")
    return scores


def _silu(gates: Array) -> Array:
    """Exactly 0 for a silent gate, so that no position depends on which neurons the others woke."""
    return gates * (gates > SILENT_GATE) / (1 + np.exp(-np.maximum(gates, SILENT_GATE)))


def _exponentiate(scores: Array) -> Array:
    """exp in place, of scores at most 0. What would be subnormal, and so slow to compute with, is 0."""
    floor = np.log(np.finfo(scores.dtype).tiny) / 2
    kept = scores > floor
    np.exp(np.maximum(scores, floor, out=scores), out=scores)
    return np.multiply(scores, kept, out=scores)


@dataclass(frozen=True, eq=False)
class BlockTrace:
    """What one block did at the positions of one pass."""

    residual: Array  # (batch, positions, width), as it entered
    queries: Array  # (batch, heads, positions, head size), after RoPE and any wedge term
    keys: Array  # (batch, heads, positions so far, head size)
    values: Array
    attention: Array  # (batch, heads, positions, positions so far)
    mixed: Array  # (batch, heads, positions, head size), before W_O
    live_neurons: Array  # the neurons whose gate rose above SILENT_GATE
    activations: Array  # (batch, positions, live neurons)


@dataclass
class Cache:
    """Keys and values of the positions so far, by block."""

    length: int = 0
    blocks: dict[int, Array] = field(default_factory=dict)  # (2, batch, heads, room, head size)

    def extend(self, block: int, keys: Array, values: Array) -> tuple[Array, Array]:
        """Store the latest positions, which `length` already counts. The room doubles when it is full."""
        start, held = self.length - keys.shape[2], self.blocks.get(block)
        if held is None or held.shape[3] < self.length:
            room = max(self.length, 2 * start)
            self.blocks[block] = np.empty((2, *keys.shape[:2], room, keys.shape[3]), keys.dtype)
            if held is not None:
                self.blocks[block][..., :start, :] = held[..., :start, :]
        all_keys, all_values = self.blocks[block][..., : self.length, :]
        all_keys[:, :, start:], all_values[:, :, start:] = keys, values
        return all_keys, all_values


def rope_frequencies(theta: float, head_size: int) -> Array:
    """Radians a position for each pair of a head, fastest first."""
    return theta ** (-np.arange(0, head_size, 2) / head_size)


def _rotate(vectors: Array, rotations: Array) -> Array:
    """Turn each pair (2i, 2i + 1) of the last axis, as a complex number, by its e^(i·angle)."""
    return (vectors.view(rotations.dtype) * rotations).view(vectors.dtype)


def _attend(queries: Array, keys: Array) -> Array:
    """Causal attention weights. The queries are those of the last positions."""
    count, size = queries.shape[2:]
    scores = (queries * size**-0.5) @ keys.swapaxes(2, 3)
    np.copyto(scores[..., -count:], -np.inf, where=~np.tri(count, dtype=bool))
    scores -= scores.max(axis=-1, keepdims=True)
    weights = _exponentiate(scores)
    weights /= weights.sum(axis=-1, keepdims=True)
    return weights


class Forward:
    """Runs a model on ids of shape (positions,) or (batch, positions)."""

    def __init__(self, model: Model, dtype: Any = np.float64, rotation: bool = True) -> None:
        self.model = model
        self.dtype = dtype
        self.rotation = rotation  # False leaves RoPE out, to measure what it does
        self._head = _Linear(model.output_head, dtype)
        self._maps = [
            {name: _Linear(getattr(block, name), dtype) for name in ("query", "key", "value", "output")}
            for block in model.blocks
        ]
        self._feeds = [_FeedForward(block, dtype) for block in model.blocks]

    def logits(self, ids: Any, cache: Cache | None = None) -> Array:
        """The logits after every position."""
        return self.read_out(self.residual(ids, cache))

    def read_out(self, residual: Array) -> Array:
        """Logits from the last residual. A NaN or an infinity is an error."""
        return _finite(self._head(self.normalise(residual, self.model.output_norm)))

    def log_probabilities(self, residual: Array, targets: Array) -> Array:
        """Of each target after its row of the last residual."""
        head, normed = self._head, self._head.narrowed(self.normalise(residual, self.model.output_norm))
        if self.dtype == np.float32:
            normalisers = head.panels.log_normalisers(normed)
        else:
            parts = pieces(len(normed), max(1, 2**22 // len(head.weights)))
            normalisers = np.concatenate([logsumexp(normed[part] @ head.weights.T, axis=1) for part in parts])
        return _finite(np.einsum("ij,ij->i", normed, head.weights[targets]) - normalisers).astype(float)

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
        rotations = np.exp(1j * angles).astype(np.result_type(self.dtype, np.complex64))
        residual = model.embedding[ids].astype(self.dtype)
        for index, (block, maps) in enumerate(zip(model.blocks, self._maps, strict=True)):
            normed = self.normalise(residual, block.attention_norm)
            queries, keys, values = (
                maps[name](normed).reshape(*ids.shape, model.heads, -1).swapaxes(1, 2)
                for name in ("query", "key", "value")
            )
            queries = self._blend(block, _rotate(queries, rotations))
            keys, values = cache.extend(index, _rotate(keys, rotations), values)
            attention = _attend(queries, keys)
            mixed = attention @ values
            attended = residual + maps["output"](mixed.swapaxes(1, 2).reshape(*ids.shape, -1))
            normed = self.normalise(attended, block.feed_norm).reshape(-1, model.width)
            live, activations, written = self._feeds[index](normed)
            if trace is not None:
                activations = activations.reshape(*ids.shape, len(live))
                trace.append(BlockTrace(residual, queries, keys, values, attention, mixed, live, activations))
            residual = attended + written.reshape(attended.shape)
        return residual

    def _blend(self, block: Block, queries: Array) -> Array:
        """Clifford attention as a linear map of the query: σ(α)·q + (1 − σ(α))·q W_skew."""
        if block.wedge is None or block.blend is None:
            return queries
        share = expit(block.blend.astype(self.dtype))[:, None, None]
        return share * queries + (1 - share) * (queries @ block.wedge.astype(self.dtype))
