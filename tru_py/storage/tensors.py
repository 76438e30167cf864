"""Tensors in the types that a GGUF stores."""

from dataclasses import dataclass
from typing import Self

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Kind

from tru_py.core.aliases import Array
from tru_py.core.errors import TruError
from tru_py.core.simd import LANES, larger, load, peak, splat, total
from tru_py.core.threads import each, kernel, pieces

KINDS = {"f32": Kind.F32, "f16": Kind.F16, "q8_0": Kind.Q8_0, "q4_0": Kind.Q4_0}


def bytes_per_weight(storage: str) -> float:
    weights, size = gguf.GGML_QUANT_SIZES[KINDS[storage]]
    return size / weights


@kernel
def _scales(blocks: Array, lowest: int, scales: Array) -> None:
    """Each block's weight of largest magnitude takes the level `lowest`."""
    for block in range(len(blocks)):
        highs = lows = sums = splat(0)
        for at in range(0, 32, LANES):
            weights = load(blocks, block, at)
            highs, lows, sums = larger(highs, weights), larger(lows, 0 - weights), sums + weights
        most, least, check = peak(highs), -peak(lows), total(sums)
        scales[block] = (most if most > -least else least) / lowest if check == check else np.nan


@kernel
def _round_q8_0(blocks: Array, scales: Array, stored: Array) -> None:
    for block in np.flatnonzero(scales):
        for i in range(32):
            stored[block, 2 + i] = np.int8(min(max(np.rint(blocks[block, i] / scales[block]), -127), 127))


@kernel
def _round_q4_0(blocks: Array, scales: Array, stored: Array) -> None:
    for block in range(len(blocks)):
        if not scales[block]:
            stored[block, 2:] = -120  # the level 8, which is zero, in both halves
            continue
        factor = np.float32(1) / scales[block]
        for i in range(16):
            low = np.int32(min(max(np.rint(blocks[block, i] * factor), -8), 7)) + 8
            high = np.int32(min(max(np.rint(blocks[block, i + 16] * factor), -8), 7)) + 8
            stored[block, 2 + i] = low | high << 4


@kernel
def _unpack(stored: Array, scales: Array, is_fresh: bool, values: Array) -> None:
    """Fresh `values` are zeros, and the pages of blocks that stay so are never touched."""
    for block in range(len(scales)):
        if not scales[block]:
            for i in range(32 * (not is_fresh)):
                if values[block, i]:
                    values[block, i] = 0
        elif stored.shape[1] == 34:
            for i in range(32):
                values[block, i] = stored[block, 2 + i] * scales[block]
        else:
            for i in range(16):
                values[block, i] = np.float32((stored[block, 2 + i] & 15) - 8) * scales[block]
                values[block, i + 16] = np.float32((stored[block, 2 + i] >> 4 & 15) - 8) * scales[block]


# The types of an f16 scale and 32 levels: the lowest level, and the kernel that rounds to them.
_BLOCK_KINDS = {Kind.Q8_0: (-127, _round_q8_0), Kind.Q4_0: (-8, _round_q4_0)}


def _quantised(values: Array, kind: Kind) -> Array:
    """gguf's own quantisers take seconds on a model."""
    blocks, (lowest, round_blocks) = (
        np.ascontiguousarray(values, np.float32).reshape(-1, 32),
        _BLOCK_KINDS[kind],
    )
    stored = np.zeros((len(blocks), gguf.GGML_QUANT_SIZES[kind][1]), np.int8)

    def fill(piece: slice) -> None:
        scales = np.empty(piece.stop - piece.start, np.float32)
        _scales(blocks[piece], lowest, scales)
        stored[piece].view(np.float16)[:, 0] = halves = _halved(scales)
        round_blocks(blocks[piece], halves.astype(np.float32), stored[piece])

    each(fill, pieces(len(blocks), 1 << 16))
    return stored


def _halved(values: Array) -> Array:
    with np.errstate(over="ignore"):
        return values.astype(np.float16)


@dataclass(frozen=True, eq=False)
class Tensor:
    kind: Kind
    shape: tuple[int, ...]
    data: Array  # the stored bytes: (rows..., bytes a row) of uint8

    @classmethod
    def of(cls, values: Array, storage: str = "f32") -> Self:
        if KINDS[storage] in _BLOCK_KINDS:
            stored = _quantised(values, KINDS[storage])
        else:
            stored = _halved(values) if storage == "f16" else values.astype(np.float32, copy=False)
        data = np.ascontiguousarray(stored).view(np.uint8).reshape(*values.shape[:-1], -1)
        return cls(KINDS[storage], values.shape, data)

    def _blocks(self) -> tuple[Array, Array]:
        blocks = self.data.reshape(-1, gguf.GGML_QUANT_SIZES[self.kind][1])
        return blocks.view(np.float16)[:, 0], blocks.view(np.int8)

    def is_finite(self) -> bool:
        return bool(np.isfinite(self._blocks()[0] if self.kind in _BLOCK_KINDS else self.values()).all())

    def values(self, spare: Array | None = None) -> Array:
        """The weights as f32, which holds every stored type exactly. They may take the memory of `spare`."""
        if self.kind in _BLOCK_KINDS:
            scales, stored = self._blocks()
            values = (
                np.zeros(self.shape, np.float32)
                if spare is None
                else np.require(spare, np.float32, ["C", "W"])
            )
            values, is_fresh = values.reshape(-1, 32), spare is None
            each(
                lambda piece: _unpack(
                    stored[piece], scales[piece].astype(np.float32), is_fresh, values[piece]
                ),
                pieces(len(values), 1 << 16),
            )
            return values.reshape(self.shape)
        try:
            return gguf.dequantize(self.data, self.kind).reshape(self.shape)
        except NotImplementedError as error:
            raise TruError(f"tensors of type {self.kind.name} cannot be read") from error
