"""A llama-shaped transformer as plain arrays. Matrices are (out, in), as in the GGUF."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.anatomy import Anatomy
from tru_py.core.vocabulary import Vocabulary

ALIGNMENT = 32  # llama.cpp quantises rows in blocks of this many weights


def aligned(width: int) -> int:
    """The least multiple of 32 that holds `width`."""
    return -(-width // ALIGNMENT) * ALIGNMENT


@dataclass(frozen=True, eq=False)
class Block:
    """Attention, then a SwiGLU feed-forward. RoPE turns the pairs (2i, 2i + 1) of each head."""

    attention_norm: Array  # (width,)
    query: Array  # (heads · head size, width)
    key: Array
    value: Array
    output: Array  # (width, heads · head size)
    feed_norm: Array  # (width,)
    gate: Array  # (neurons, width)
    up: Array
    down: Array  # (width, neurons)
    wedge: Array | None = None  # Clifford attention's W_skew: (heads, head size, head size)
    blend: Array | None = None  # Clifford attention's α: (heads,)

    @classmethod
    def idle(cls, width: int, attention_width: int, neurons: int = ALIGNMENT) -> Self:
        """A block that does nothing, for a pass to fill in."""
        reading = [np.zeros((attention_width, width), np.float32) for _ in range(3)]
        return cls(
            np.ones(width, np.float32),
            reading[0],
            reading[1],
            reading[2],
            np.zeros((width, attention_width), np.float32),
            np.ones(width, np.float32),
            np.zeros((neurons, width), np.float32),
            np.zeros((neurons, width), np.float32),
            np.zeros((width, neurons), np.float32),
        )


@dataclass(frozen=True, eq=False)
class Model:
    vocabulary: Vocabulary
    embedding: Array  # (tokens, width)
    blocks: tuple[Block, ...]
    output_norm: Array  # (width,)
    unembedding: Array | None  # (tokens, width); None ties the output head to the embedding
    heads: int
    rope_theta: float
    norm_epsilon: float
    context_length: int
    anatomy: Anatomy = field(default_factory=Anatomy)
    # How each matrix is stored, by its field's name ("embedding", "gate", ...): a key of KINDS, else f32.
    storage: Mapping[str, str] = field(default_factory=dict)
    sampling: Mapping[str, float] = field(default_factory=dict)  # defaults, by the fields of Sampling

    @property
    def width(self) -> int:
        return self.embedding.shape[1]

    @property
    def head_size(self) -> int:
        return len(self.blocks[0].query) // self.heads

    @property
    def units(self) -> int:
        return len(self.blocks[0].gate)

    @property
    def output_head(self) -> Array:
        return self.embedding if self.unembedding is None else self.unembedding

    @property
    def is_clifford(self) -> bool:
        return any(block.wedge is not None for block in self.blocks)

    @property
    def parameters(self) -> int:
        arrays = [self.embedding, self.output_norm, self.unembedding]
        arrays += [array for block in self.blocks for array in vars(block).values()]
        return sum(array.size for array in arrays if array is not None)

    def shape(self) -> dict[str, Any]:
        return {
            "tokens": len(self.embedding),
            "width": self.width,
            "blocks": len(self.blocks),
            "heads": self.heads,
            "head_size": self.head_size,
            "units": self.units,
            "context_length": self.context_length,
            "parameters": self.parameters,
        }
