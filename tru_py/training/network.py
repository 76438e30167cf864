"""The llama forward in torch, with dot, Clifford or rotor attention."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from tru_py.core.aliases import Array
from tru_py.core.model import Block, Model
from tru_py.core.wedge import folded, pair_wedge
from tru_py.reference.forward import rope_frequencies
from tru_py.training.settings import PIN, Settings


def _parameter(values: Array) -> nn.Parameter:
    return nn.Parameter(torch.tensor(values, dtype=torch.float32))


def _array(values: Tensor) -> Array:
    return values.detach().cpu().numpy().copy()


def _turn(vectors: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    even, odd = vectors.unflatten(-1, (-1, 2)).unbind(-1)
    return torch.stack([even * cos - odd * sin, even * sin + odd * cos], -1).flatten(-2)


class Layer(nn.ParameterDict):
    """One block's weights under their names in `Block`. The wedge is held as W, with W_skew = W − Wᵀ."""

    def __init__(self, block: Block, heads: int, rotor: bool) -> None:
        weights = {name: values for name, values in vars(block).items() if values is not None}
        if block.wedge is not None:
            weights["wedge"] = block.wedge / 2
        super().__init__({name: _parameter(values) for name, values in weights.items()})
        self.heads = heads
        self.rotor = rotor
        size = len(block.query) // heads
        allowed = np.abs(pair_wedge(np.ones((1, size // 2)))) if rotor else np.ones((1, size, size))
        self.register_buffer("allowed", torch.tensor(allowed, dtype=torch.float32), persistent=False)

    def skew(self) -> Tensor:
        return (self["wedge"] - self["wedge"].mT) * self.allowed

    def attend(self, normed: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        queries, keys, values = (
            functional.linear(normed, self[name]).unflatten(-1, (self.heads, -1)).transpose(1, 2)
            for name in ("query", "key", "value")
        )
        queries, keys = _turn(queries, cos, sin), _turn(keys, cos, sin)
        if "wedge" in self:
            share = torch.sigmoid(self["blend"])[:, None, None]
            identity = torch.eye(queries.shape[-1], device=queries.device)
            queries = queries @ (share * identity + (1 - share) * self.skew())
        mixed = functional.scaled_dot_product_attention(queries, keys, values, is_causal=True)
        return functional.linear(mixed.transpose(1, 2).flatten(2), self["output"])

    def feed(self, normed: Tensor) -> Tensor:
        gates, ups = functional.linear(normed, self["gate"]), functional.linear(normed, self["up"])
        return functional.linear(functional.silu(gates) * ups, self["down"])

    def block(self) -> Block:
        block = Block(**{name: _array(values) for name, values in self.items()})
        if block.wedge is not None:
            block = replace(block, wedge=_array(self.skew()))
        return folded(block) if self.rotor else block


class Network(nn.Module):
    """A model's weights as parameters.

    In a `tower`, a norm is its weights alone, which is what RMSNorm does beside a large constant. Its last
    coordinate is held at PIN, to supply every bias.
    """

    def __init__(self, model: Model, settings: Settings, tower: bool = False) -> None:
        super().__init__()
        self.start = model
        self.settings = settings
        self.tower = tower
        self.embedding = _parameter(model.embedding)
        self.unembedding = None if model.unembedding is None else _parameter(model.unembedding)
        self.output_norm = _parameter(model.output_norm)
        rotor = settings.attention == "rotor"
        self.layers = nn.ModuleList(Layer(block, model.heads, rotor) for block in model.blocks)
        angles = np.outer(
            np.arange(model.context_length), rope_frequencies(model.rope_theta, model.head_size)
        )
        rotations = torch.tensor(np.stack([np.cos(angles), np.sin(angles)]), dtype=torch.float32)
        self.rotations = nn.Buffer(rotations, persistent=False)

    @property
    def head(self) -> Tensor:
        return self.embedding if self.unembedding is None else self.unembedding

    def _norm(self, residual: Tensor, weights: Tensor) -> Tensor:
        if self.tower:
            return residual * weights
        return functional.rms_norm(residual, weights.shape, weights, self.start.norm_epsilon)

    def _drop(self, values: Tensor, share: float) -> Tensor:
        return functional.dropout(values, share, self.training)

    def _pin(self, residual: Tensor) -> Tensor:
        return functional.pad(residual[..., :-1], (0, 1), value=PIN) if self.tower else residual

    def forward(self, ids: Tensor) -> Tensor:
        """What the output head reads, from ids of shape (batch, positions)."""
        cos, sin = self.rotations[:, : ids.shape[1]]
        at_tables = self.settings.table_dropout
        residual = self._pin(self._drop(functional.embedding(ids, self.embedding), at_tables))
        for layer in self.layers:
            assert isinstance(layer, Layer)
            attended = layer.attend(self._norm(residual, layer["attention_norm"]), cos, sin)
            residual = self._pin(residual + attended)
            fed = layer.feed(self._norm(residual, layer["feed_norm"]))
            residual = residual + self._drop(fed, self.settings.dropout)
            residual = self._pin(residual)
        return self._norm(self._pin(self._drop(residual, at_tables)), self.output_norm)

    def model(self) -> Model:
        """The present weights as a model. Rotor attention is folded into the queries."""
        return replace(
            self.start,
            embedding=_array(self.embedding),
            unembedding=None if self.unembedding is None else _array(self.unembedding),
            output_norm=_array(self.output_norm),
            blocks=tuple(layer.block() for layer in self.layers if isinstance(layer, Layer)),
        )
