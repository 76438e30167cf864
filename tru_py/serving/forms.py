"""The requests, with their limits, and the replies."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from tru_py.scoring import TokenScore
from tru_py.suggesting.answers import Likeness, Suggestion

MAX_K, MAX_NAME, MAX_CONDITIONS = 1000, 4096, 32
MAX_ITEMS, MAX_FILTER = 2000, 100_000  # of a session or its rows, and of `only` or `except`
MAX_TEXTS, MAX_CHARACTERS = 1000, 200_000  # of one request, in all

Name = Annotated[str, Field(max_length=MAX_NAME)]
Moment = Annotated[float, Field(allow_inf_nan=False)] | Name | None
Row = tuple[Name, Name] | tuple[Name, Name, Moment] | tuple[Name, Name, Moment, float | None]


class _Form(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


class _Listing(_Form):
    k: int = Field(10, ge=1, le=MAX_K, description="The length of the list.")
    where: list[Name] = Field([], max_length=MAX_CONDITIONS, description="As in genre=Comedy.")


class Asking(_Listing):
    user: Name | None = Field(None, description="Of a model of histories.")
    source: Name | None = Field(None, description="A node of a graph.")
    items: list[Name] = Field(
        [], max_length=MAX_ITEMS, description="A session or a walk so far, or a new node's neighbours."
    )
    disliked: list[Name] = Field([], max_length=MAX_ITEMS)
    new: bool = Field(False, description="Leave out what the user has had, or the source's own links.")
    again: bool = Field(False, description="Keep to those.")
    why: bool = Field(False, description="Give a reason for each suggestion.")


class _Filters(_Form):
    only: list[Name] | None = Field(None, max_length=MAX_FILTER)
    exclude: list[Name] = Field([], alias="except", max_length=MAX_FILTER)


class AskingForm(Asking, _Filters):
    rows: list[Row] = Field(
        [],
        max_length=MAX_ITEMS,
        description="For this request alone: [source, target, time] or [user, item, time, rating].",
    )


class Likening(_Listing):
    item: Name | None = None
    node: Name | None = Field(None, description="The same as item, for a graph.")


class LikeningForm(Likening, _Filters):
    pass


class _Scoring(_Form):
    tokens: bool = Field(False, description="Score each token too.")
    static: bool = Field(False, description="Leave out the copying heads.")


class Scoring(_Scoring):
    text: str = Field(max_length=MAX_CHARACTERS)


class ScoringForm(_Scoring):
    texts: list[str] = Field(max_length=MAX_TEXTS)


class Searching(_Form):
    text: Name = Field("", description="A part of a name or a title.")
    users: bool = Field(False, description="Search the users, not the items or nodes.")


@dataclass
class Suggested:
    source: str
    targets: Sequence[Suggestion]
    passed_over: Sequence[str]
    notes: Sequence[str]


@dataclass
class Similar:
    source: str
    targets: Sequence[Likeness]
    passed_over: Sequence[str]
    notes: Sequence[str]


@dataclass
class Scored:
    log_probability: float
    tokens: int
    unknown: int
    perplexity: float | None
    by_token: Sequence[TokenScore] | None


@dataclass
class Named:
    name: str
    title: str | None


@dataclass
class About:
    kind: str
    tokens: int
    users: int


@dataclass
class Refused:
    detail: str
