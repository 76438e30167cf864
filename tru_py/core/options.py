"""The options of a compile that shape the model."""

import re
from dataclasses import dataclass

from tru_py.core.errors import TruError
from tru_py.core.kinds import KINDS

RECIPES = ("predictive", "recall", "ct0")
FORMATS = tuple(KINDS)
ATTENTIONS = ("dot", "clifford", "rotor")
PRECISIONS = ("auto", "f32")
DEFAULT_SIZE = 128_000_000
_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "ki": 2**10, "mi": 2**20, "gi": 2**30}


@dataclass(frozen=True)
class Options:
    recipe: str = "predictive"
    size: int | None = None  # the cap in bytes; None fits the input, up to DEFAULT_SIZE
    attention: str = "dot"
    precision: str = "auto"  # "f32" stores every tensor as F32

    def __post_init__(self) -> None:
        for name, choices in (("recipe", RECIPES), ("attention", ATTENTIONS), ("precision", PRECISIONS)):
            if getattr(self, name) not in choices:
                raise TruError(f"{name} must be one of {', '.join(choices)}, not {getattr(self, name)!r}")


def parse_size(size: str | int) -> int:
    """Bytes from a size such as 24MB, where MB is 10⁶ bytes."""
    found = re.fullmatch(r"(\d{1,15}(?:\.\d+)?)\s*([kmg]i?)?b?", str(size).strip().lower())
    if not found:
        raise TruError(f"cannot read the size {size!r}; write it like 24MB")
    return int(float(found[1]) * _UNITS[found[2] or ""])
