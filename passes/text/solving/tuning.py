"""All that differs between the recipes for text and for walks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tru_py.passes.text.shape import TextShape


@dataclass(frozen=True)
class Tuning:
    shapes: Sequence[tuple[int, TextShape]]  # from the smallest up, each after the tokens that can fill it
    memories: int  # a factor on their usual number
    ridge: float  # of the spine, on a row seen ten times; it grows with about the root of that count
    state_rate: float  # Adagrad's in the regression, where both sides start near their optimum
    output_rate: float
    sampling: Mapping[str, float]  # the file's defaults


_SHAPES = (
    (0, TextShape(32, 32, 64, 1)),
    (0, TextShape(64, 64, 64, 3)),
    (50_000, TextShape(96, 128, 128, 3)),
    (200_000, TextShape(128, 128, 128, 3)),
)
TEXT = Tuning(
    (*_SHAPES, (5_000_000, TextShape(192, 128, 128, 3))),
    memories=1,
    ridge=0.75,
    state_rate=0.8,
    output_rate=0.14,
    sampling={"temperature": 1.0, "top_p": 1.0, "min_p": 0.02, "repeat_penalty": 1.2, "penalty_window": 512},
)
# A node's successors are few and its own. So walks need a higher rank and more memories to match their own
# counts, and further steps only overfit. A walk may well return to a node, so nothing penalises that.
WALKS = Tuning(
    (*_SHAPES, (100_000, TextShape(256, 128, 128, 3)), (200_000, TextShape(384, 128, 128, 3))),
    memories=2,
    ridge=0.15,
    state_rate=0.1,
    output_rate=0.0,
    sampling={},
)
