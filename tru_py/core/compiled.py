"""What a recipe hands back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from tru_py.core.followers import Followers
from tru_py.core.model import Model


@dataclass(frozen=True)
class Score:
    """One quality figure beside its baselines, with the data that it was measured on."""

    measure: str  # "perplexity", "mrr", ...
    value: float
    baselines: Mapping[str, float]
    data: str
    interval: tuple[float, float] | None = None  # 95%


@dataclass(frozen=True, eq=False)
class Compiled:
    model: Model
    figures: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # JSON values, by pass
    scores: tuple[Score, ...] = ()
    followers: tuple[Followers, ...] = ()  # where the recipe claims no false confidence
    held_back: bool = True  # whether the scores are those of a model that was built without their data
    notes: tuple[str, ...] = ()  # for the summary
