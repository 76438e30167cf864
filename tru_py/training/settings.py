"""The sizes and rates of a training run."""

from dataclasses import dataclass

from tru_py.core.errors import TruError
from tru_py.core.options import ATTENTIONS

DEVICES = ("auto", "cpu", "cuda", "mps")
PIN = 4.0  # the constant in a tower's last coordinate


@dataclass(frozen=True)
class Shape:
    width: int
    blocks: int
    heads: int
    units: int
    context: int


@dataclass(frozen=True)
class Settings:
    """Everything besides the data and the start that decides a run's result."""

    batch: int  # windows a step
    rate: float  # AdamW's peak learning rate
    final_rate: float = 1e-5
    table_boost: float = 1.0  # times the rate, for the embedding and the output head
    weight_decay: float = 0.1
    dropout: float = 0.0  # after the feed-forward block
    table_dropout: float = 0.0  # after the embedding and before the output head
    attention: str = "dot"
    steps: int = 0
    seed: int = 0

    def __post_init__(self) -> None:
        if self.attention not in ATTENTIONS:
            raise TruError(f"attention must be one of {', '.join(ATTENTIONS)}, not {self.attention!r}")
        if not 0 < self.rate < float("inf"):
            raise TruError(f"the rate must be a positive number, not {self.rate}")
        for name, share in (("dropout", self.dropout), ("embedding dropout", self.table_dropout)):
            if not 0 <= share < 1:
                raise TruError(f"{name} must be at least 0 and below 1, not {share}")
        if not 0 <= self.weight_decay < float("inf"):
            raise TruError(f"weight decay must be a number of 0 or more, not {self.weight_decay}")
        for name, least in (("batch", 1), ("steps", 0), ("seed", 0)):
            if getattr(self, name) < least:
                raise TruError(f"{name} must be {least} or more, not {getattr(self, name)}")


@dataclass(frozen=True)
class Preset:
    shape: Shape
    settings: Settings
    tokenizer: str | None = None


PRESETS = {
    "tiny": Preset(Shape(128, 2, 4, 352, 512), Settings(batch=4, rate=3e-3)),
    "small": Preset(Shape(256, 4, 4, 704, 512), Settings(batch=4, rate=1.5e-3, dropout=0.1)),
    "fga-gpt": Preset(
        Shape(512, 12, 8, 1536, 256), Settings(batch=8, rate=5e-4, dropout=0.1, attention="clifford"), "gpt2"
    ),
}
DEFAULT_PRESET = "small"

# The tower that a compiled model gains. It has as many blocks as that model, and at least these.
TOWER = Preset(
    Shape(192, 2, 4, 512, 512), Settings(batch=4, rate=3e-3, table_boost=10, dropout=0.1, table_dropout=0.1)
)


def tuning(width: int) -> Settings:
    """For any other start, which trains whole. A wider model needs a lower rate."""
    return Settings(batch=4, rate=0.256 / width, dropout=0.1)
