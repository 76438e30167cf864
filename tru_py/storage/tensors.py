"""Tensors in the types that a GGUF stores."""

from dataclasses import dataclass
from typing import Self

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Kind

from tru_py.core.aliases import Array
from tru_py.core.errors import TruError
from tru_py.core.threads import each, kernel, pieces

KINDS = {"f32": Kind.F32, "f16": Kind.F16, "q8_0": Kind.Q8_0}


def bytes_per_weight(storage: str) -> float:
    weights, size = gguf.GGML_QUANT_SIZES[KINDS[storage]]
    return size / weights


@kernel
def _round_blocks(blocks: Array, scales: Array, levels: Array) -> None:
    for block in range(len(blocks)):
        peak = np.float32(0)
        total = np.float32(0)
        for i in range(32):
            peak = max(peak, abs(blocks[block, i]))
            total += blocks[block, i]
        scales[block] = peak / 127 if total == total else np.nan
        if peak > 0:
            for i in range(32):
                levels[block, 2 + i] = np.int8(np.rint(blocks[block, i] * (np.float32(127) / peak)))


def _q8_0(values: Array) -> Array:
    """Q8_0's blocks: an f16 scale and 32 signed bytes. gguf's own quantiser takes seconds on a model."""
    blocks = np.ascontiguousarray(values, np.float32).reshape(-1, 32)
    stored = np.zeros((len(blocks), 34), np.int8)

    def fill(piece: slice) -> None:
        scales = np.empty(piece.stop - piece.start, np.float32)
        _round_blocks(blocks[piece], scales, stored[piece])
        stored[piece].view(np.float16)[:, 0] = _halved(scales)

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
        if storage == "q8_0":
            stored = _q8_0(values)
        else:
            stored = _halved(values) if storage == "f16" else values.astype(np.float32, copy=False)
        data = np.ascontiguousarray(stored).view(np.uint8).reshape(*values.shape[:-1], -1)
        return cls(KINDS[storage], values.shape, data)

    def _blocks(self) -> tuple[Array, Array]:
        blocks = self.data.reshape(-1, 34)
        return blocks.view(np.float16)[:, :1], blocks.view(np.int8)[:, 2:]

    def is_finite(self) -> bool:
        return bool(np.isfinite(self._blocks()[0] if self.kind == Kind.Q8_0 else self.values()).all())

    def values(self) -> Array:
        """The weights as f32, which holds every stored type exactly."""
        if self.kind == Kind.Q8_0:
            scales, levels = self._blocks()
            values = np.empty(levels.shape, np.float32)
            each(
                lambda piece: np.multiply(levels[piece], scales[piece].astype(np.float32), out=values[piece]),
                pieces(len(values), 1 << 16),
            )
            return values.reshape(self.shape)
        try:
            return gguf.dequantize(self.data, self.kind).reshape(self.shape)
        except NotImplementedError as error:
            raise TruError(f"tensors of type {self.kind.name} cannot be read") from error
