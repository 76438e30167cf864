"""What is asked of a `Suggester`, and what it answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from tru_py.core.aliases import Array


@dataclass(frozen=True)
class Session:
    """A visit so far, perhaps by a known user, and the items that the visitor dislikes."""

    items: Sequence[str] = ()
    disliked: Sequence[str] = ()
    user: str | None = None


Query = str | Sequence[str] | Session  # a node or a user; or a walk, a new node's neighbours or a session


@dataclass(frozen=True)
class Reason:
    """On the basis "logit", `share` is exactly what the names added to the logit. "data" is evidence."""

    text: str
    basis: Literal["logit", "data"]
    names: tuple[str, ...] = ()
    share: float | None = None


@dataclass(frozen=True)
class Suggestion:
    target: str
    probability: float  # among the candidates: the nodes, less those that were left out
    title: str | None = None
    why: Reason | None = None

    @property
    def value(self) -> float:
        return self.probability


@dataclass(frozen=True)
class Likeness:
    target: str
    similarity: float  # a cosine
    title: str | None = None
    why: Reason | None = None

    @property
    def value(self) -> float:
        return self.similarity


@dataclass(frozen=True)
class Suggestions:
    source: str
    walk: tuple[str, ...]  # that ends on the source
    targets: tuple[Any, ...]  # each a Suggestion, or a Likeness
    prompt: str = ""  # what the model read, as llama.cpp takes it

    @property
    def title(self) -> str:
        return " → ".join(self.walk)


class UserSuggestions(Suggestions):
    """The source is a user, and the walk is that user's history."""

    @property
    def title(self) -> str:
        return self.source


@dataclass(frozen=True, eq=False)
class Question:
    """A query in tokens. A node that the model lacks has a number after the last token."""

    user: str | None
    walk: Array
    prompt: Array
    barred: Array  # never candidates
    had: Array  # what `new` leaves out, and `again` keeps to
    spares: Mapping[int, int] = field(
        default_factory=dict
    )  # the token that stands for a new node in the prompt


@dataclass(frozen=True, eq=False)
class Wish:
    """How a question is to be answered."""

    k: int = 10
    new: bool = False
    again: bool = False
    allowed: Array | None = None  # a mask of the nodes, by the filters
    why: bool = False
