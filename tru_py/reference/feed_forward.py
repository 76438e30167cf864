"""SwiGLU, on the neurons that are not silent."""

from functools import cached_property
from typing import Any

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.model import Block
from tru_py.core.threads import pieces
from tru_py.reference.linear import Linear
from tru_py.reference.screening import SILENT_GATE, Screen

_SHARING = 64  # positions that compute the memories which any of them may wake
_MANY = 128  # positions, from which a transposed copy of `down` pays


def _silu(gates: Array) -> Array:
    """Exactly 0 for a silent gate, so that no position depends on which neurons the others woke."""
    odds = np.negative(np.clip(gates, SILENT_GATE, -SILENT_GATE))
    np.exp(odds, out=odds)
    odds += 1
    return np.multiply(np.divide(gates, odds, out=odds), gates > SILENT_GATE, out=odds)


class FeedForward:
    def __init__(self, block: Block, dtype: Any) -> None:
        self.block, self.screen = block, Screen(block.gate)
        rest = self.screen.rest if len(self.screen.rest) < len(block.gate) else slice(None)
        self._gate, self._up, self._down = (
            Linear(weights, dtype) for weights in (block.gate[rest], block.up[rest], block.down[:, rest])
        )

    @cached_property
    def _written(self) -> Array:
        return np.concatenate([self.block.down[:, some].T for some in pieces(len(self.block.up), 256)])

    def __call__(self, normed: Array, traced: bool) -> tuple[Array, Array, Array]:
        """What the neurons write, for (positions, width). If `traced`, the live ones' activations too."""
        block, neurons, gates = self.block, self.screen.rest, self._gate(normed)
        activations = _silu(gates) * self._up(normed)
        written = self._down(activations) if len(neurons) else np.zeros_like(normed)
        for some in [slice(None)] if traced else pieces(len(normed), _SHARING):
            if len(woken := self.screen.candidates(inputs := normed[some])):
                own = inputs @ block.gate[woken].T
                fired = _silu(own) * (inputs @ block.up[woken].T)
                written[some] += fired @ (
                    self._written[woken] if len(normed) >= _MANY else block.down[:, woken].T
                )
                if traced:
                    neurons, gates = np.append(neurons, woken), np.hstack([gates, own])
                    activations = np.hstack([activations, fired])
        # A NaN stays live, to be reported.
        live = np.flatnonzero(~(gates.max(axis=0, initial=-np.inf) <= SILENT_GATE)) if traced else neurons[:0]
        return written, neurons[live], activations[:, live]
