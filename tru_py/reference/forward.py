"""The llama forward in NumPy, in any precision. In f64 it is the reference for every other runtime."""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
from scipy.special import expit, logsumexp

from tru_py.core.aliases import Array
from tru_py.core.errors import TruError
from tru_py.core.model import Block, Model
from tru_py.core.threads import pieces
from tru_py.reference.attention import attended, attention_weights
from tru_py.reference.feed_forward import FeedForward
from tru_py.reference.linear import Linear

_SPAN = 512  # positions a pass, which bounds the memory of gates


def _finite(scores: Array) -> Array:
    if not np.isfinite(scores).all():
        raise TruError("the model gave a score that is not finite")
    return scores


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


@lru_cache(8)
def _rotations(theta: float, head_size: int, positions: range, turning: bool, dtype: Any) -> Array:
    angles = np.outer(np.array(positions) * turning, rope_frequencies(theta, head_size))
    return np.exp(1j * angles).astype(np.result_type(dtype, np.complex64))


def _rotate(vectors: Array, rotations: Array) -> Array:
    """Turn each pair (2i, 2i + 1) of the last axis in place, as a complex number, by its e^(i·angle)."""
    by_position = vectors.swapaxes(1, 2).view(rotations.dtype)
    by_position *= rotations[:, None]
    return vectors


class Forward:
    """Runs a model on ids of shape (positions,) or (batch, positions)."""

    def __init__(self, model: Model, dtype: Any = np.float64, rotation: bool = True) -> None:
        self.model = model
        self.dtype = dtype
        self.rotation = rotation  # False leaves RoPE out, to measure what it does
        self._head = Linear(model.output_head, dtype)
        self._maps = [
            {name: Linear(getattr(block, name), dtype) for name in ("query", "key", "value", "output")}
            for block in model.blocks
        ]
        self._feeds = [FeedForward(block, dtype) for block in model.blocks]

    def logits(self, ids: Any, cache: Cache | None = None) -> Array:
        """The logits after every position."""
        return self.read_out(self.residual(ids, cache))

    def expect_many_calls(self) -> None:
        """Packing the output head then pays for any batch."""
        self._head.least_packed = 2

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

    def residual(
        self, ids: Any, cache: Cache | None = None, trace: list[BlockTrace] | None = None, first: int = 0
    ) -> Array:
        """After the last block, from position `first` on. It continues `cache`, and adds to `trace`."""
        ids = np.asarray(ids)
        batch = np.atleast_2d(ids)
        first %= batch.shape[1]
        spans = pieces(batch.shape[1], _SPAN) if trace is None else [slice(0, None)]
        cache = Cache() if cache is None and len(spans) > 1 else cache
        parts = [self._advance(batch[:, span], cache, trace, max(first - span.start, 0)) for span in spans]
        return np.concatenate(parts, 1).reshape(*ids.shape[:-1], -1, self.model.width)

    def scale(self, residual: Array) -> Array:
        """RMSNorm's factor at each position."""
        squares = np.vecdot(residual, residual)[..., None]
        return (squares / residual.shape[-1] + self.model.norm_epsilon) ** -0.5

    def normalise(self, residual: Array, weights: Array) -> Array:
        normed = residual * self.scale(residual)
        return np.multiply(normed, weights, out=normed, casting="same_kind")

    def _heads(self, linear: Linear, normed: Array) -> Array:
        return linear(normed).reshape(*normed.shape[:2], self.model.heads, -1).swapaxes(1, 2)

    def _advance(self, ids: Array, cache: Cache | None, trace: list[BlockTrace] | None, first: int) -> Array:
        model, positions = self.model, range(ids.shape[1])
        if cache is not None:
            positions = range(cache.length, cache.length + ids.shape[1])
            cache.length = positions.stop
        rotations = _rotations(model.rope_theta, model.head_size, positions, self.rotation, self.dtype)
        residual = model.embedding[ids].astype(self.dtype, copy=False)
        for index, (block, maps) in enumerate(zip(model.blocks, self._maps, strict=True)):
            normed = self.normalise(residual, block.attention_norm)
            keys, values = (
                _rotate(self._heads(maps["key"], normed), rotations),
                self._heads(maps["value"], normed),
            )
            if cache is not None:
                keys, values = cache.extend(index, keys, values)
            if index == len(model.blocks) - 1:  # earlier positions are needed only as keys and values
                residual, normed, rotations = residual[:, first:], normed[:, first:], rotations[first:]
                if not len(rotations):
                    break
            queries = self._blend(block, _rotate(self._heads(maps["query"], normed), rotations))
            mixed = attended(queries, keys, values)
            stream = residual + maps["output"](mixed.swapaxes(1, 2).reshape(*residual.shape[:2], -1))
            normed = self.normalise(stream, block.feed_norm).reshape(-1, model.width)
            written, live, activations = self._feeds[index](normed, trace is not None)
            if trace is not None:
                activations = activations.reshape(*ids.shape, len(live))
                attention = attention_weights(queries, keys)
                trace.append(BlockTrace(residual, queries, keys, values, attention, mixed, live, activations))
            residual = stream + written.reshape(stream.shape)
        return residual

    def _blend(self, block: Block, queries: Array) -> Array:
        """Clifford attention as a linear map of the query: σ(α)·q + (1 − σ(α))·q W_skew."""
        if block.wedge is None or block.blend is None:
            return queries
        share = expit(block.blend.astype(self.dtype))[:, None, None]
        return share * queries + (1 - share) * (queries @ block.wedge.astype(self.dtype))
