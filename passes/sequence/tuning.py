"""How strongly the solving passes shrink and move their rows."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tuning:
    ridge: float  # of the spine, on a row seen ten times; it grows with about the root of that count
    state_rate: float  # Adagrad's in the attention pass, where both sides start near their optimum
    output_rate: float


TEXT = Tuning(ridge=0.6, state_rate=1.2, output_rate=0.14)
# A node's successors are few and its own, so the counts say nearly all, and further steps only overfit.
WALKS = Tuning(ridge=0.15, state_rate=0.1, output_rate=0.0)
