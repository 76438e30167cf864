"""The names of a model's nodes or items, their titles, and the filters on them."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from copy import copy
from functools import cached_property, lru_cache
from typing import Any, Self
from unicodedata import normalize

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.catalogue import catalogue_of
from tru_py.core.errors import TruError
from tru_py.core.vocabulary import FIRST_WORD, Vocabulary
from tru_py.tokenizing.words import near_matches, node_names

_TRIMMINGS = re.compile(r"^(the|an?) |(, (the|an?))?(\s*\(\d{4}\))?$")


def as_name(given: object) -> str:
    return normalize("NFC", str(given))


class UnknownNameError(TruError):
    """Its advice searches all names, so that waits until the message is read."""

    def __init__(self, cause: str, advise: Callable[[], str]) -> None:
        super().__init__(cause)
        self.cause, self._advise = cause, advise

    def __str__(self) -> str:
        return f"{self.cause}; {self._advise()}"

    def __reduce__(self) -> Any:
        return TruError, (str(self),)


def _plain(title: str) -> str:
    """ "The Godfather" and "Godfather, The (1972)" are both "godfather"."""
    return _TRIMMINGS.sub("", title.casefold())


def advice(name: str, known: Sequence[str], noun: str) -> str:
    near = near_matches(name, known)
    return f"did you mean {', '.join(map(repr, near))}?" if near else f"one {noun} is {known[0]!r}"


class Names:
    """A node that the model lacks is numbered on from its last token, in the order of `added`."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary, self.own, self.catalogue = (
            vocabulary,
            node_names(vocabulary),
            catalogue_of(vocabulary),
        )
        self.noun, self.titles = "item" if vocabulary.kind == "histories" else "node", self.catalogue.titles
        self.added: list[str] = []
        self._added: dict[str, int] = {}
        self._tokens = dict(zip(self.own, range(FIRST_WORD, FIRST_WORD + len(self.own)), strict=True))
        self._meeting = lru_cache(64)(self._meeting_anew)

    def __len__(self) -> int:
        return len(self.vocabulary) + len(self.added)

    def __contains__(self, given: object) -> bool:
        return bool(self.matches(given))

    def fork(self, added: bool = True) -> Self:
        """What is added to it leaves this one as it is. It begins with the nodes `added` so far, or none."""
        fork = copy(self)
        fork.added, fork._added = (list(self.added), dict(self._added)) if added else ([], {})
        return fork

    @cached_property
    def _by_title(self) -> tuple[dict[str, list[int]], dict[str, list[int]]]:
        """In any letter case: as it stands, and without an article or a closing year."""
        whole, short = defaultdict(list), defaultdict(list)
        for token, title in enumerate(self.titles, FIRST_WORD):
            if title:
                whole[title.casefold()].append(token)
                short[_plain(title)].append(token)
        return dict(whole), dict(short)

    def by_id(self, name: str) -> int | None:
        return self._tokens.get(name) or self._added.get(name)

    def matches(self, given: object) -> list[int]:
        """The node of this id, or else those of this title."""
        if (token := self.by_id(name := as_name(given))) or not self.titles:
            return [token] if token else []
        return self._by_title[0].get(name.casefold()) or [
            token
            for token in self._by_title[1].get(_plain(name), [])
            if not (year := re.search(r"\(\d{4}\)$", name)) or year[0] in (self.title(token) or "")
        ]

    def token(self, given: object) -> int:
        name, found = as_name(given), self.matches(given)
        if len(found) > 1:
            which = ", ".join(f"{self.name(token)} ({self.title(token)})" for token in found[:5])
            raise TruError(
                f"{len(found)} {self.noun}s have the title {name[:200]!r}; name one by its id: {which}"
            )
        if not found:
            raise UnknownNameError(
                f"the model has no {self.noun} {name[:200]!r}",
                lambda: advice(name, [*filter(None, self.titles), *self.own, *self.added], self.noun),
            )
        return found[0]

    def number(self, name: str) -> int:
        """Of a node that may be new."""
        if (token := self.by_id(name)) is None:
            token = self._added[name] = len(self)
            self.added.append(name)
        return token

    def name(self, token: int) -> str:
        return (
            self.own[token - FIRST_WORD]
            if token < len(self.vocabulary)
            else self.added[token - len(self.vocabulary)]
        )

    def named(self, tokens: Any) -> tuple[str, ...]:
        return tuple(map(self.name, np.asarray(tokens).tolist()))

    def title(self, token: int) -> str | None:
        return self.titles[token - FIRST_WORD] if token - FIRST_WORD < len(self.titles) else None

    def shown(self, token: int) -> str:
        return self.title(token) or self.name(token)

    def _meeting_anew(self, where: tuple[str, ...]) -> Array:
        from tru_py.reading.catalogue import meeting_nodes

        if not self.catalogue.columns:
            raise TruError(
                f"--where needs the {self.noun}s' attributes; compile the model with --items TABLE"
            )
        return meeting_nodes(self.catalogue, where)

    def allowed(
        self, where: Sequence[str], only: Iterable[object] | None, exclude: Iterable[object]
    ) -> tuple[Array | None, list[str]]:
        """A mask of the nodes that pass all filters, or None without any; and the unknown names."""
        kept, dropped = ({str(name): self.matches(name) for name in names} for names in (only or (), exclude))
        if not where and only is None and not dropped:
            return None, []
        mask = np.full(len(self), only is None)
        mask[[token for tokens in kept.values() for token in tokens]] = True
        mask[[token for tokens in dropped.values() for token in tokens]] = False
        if where:
            mask[self.vocabulary.nodes] &= self._meeting(tuple(where))
            mask[self.vocabulary.nodes.stop :] = False
        return mask, [name for name, tokens in (kept | dropped).items() if not tokens]
