"""What a run tells its caller."""

from collections.abc import Mapping
from dataclasses import dataclass

from tru_py.core.compiled import Score
from tru_py.training.answers import Answers
from tru_py.training.settings import Settings


@dataclass(frozen=True)
class Progress:
    """Sent as a run begins or resumes, and after each step."""

    step: int
    steps: int
    loss: float | None  # the mean of the last training steps
    perplexity: float | None = None  # where the step was validated
    sample: str | None = None


@dataclass(frozen=True)
class Trained:
    output: str
    method: str  # "scratch", "tower" or "whole"
    settings: Settings
    device: str
    counts: Mapping[str, int]
    notes: tuple[str, ...]
    shape: Mapping[str, int]
    trained_parameters: int
    bytes: int
    best_step: int
    score: Score
    curve: tuple[tuple[int, float], ...]  # validation perplexity by step
    gains: Mapping[str, float]  # of a tower and the subspaces of its base
    answers: Answers | None
    seconds: float  # since the run began or last resumed
    plot: str
    registry: str
