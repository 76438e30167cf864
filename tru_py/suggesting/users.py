"""The users of a model of histories: those of its table, and the rows that came later."""

from collections import ChainMap, defaultdict
from collections.abc import Iterator, Mapping, MutableMapping, Sequence
from copy import copy
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.errors import TruError
from tru_py.core.histories import Histories
from tru_py.suggesting.names import Names

if TYPE_CHECKING:
    from tru_py.reading.later_rows import Row

UNTIMED = -1e300  # the time of a row that has none: before all others


class History(NamedTuple):
    items: Array
    times: Array
    ratings: Array

    @classmethod
    def of(cls, items: Sequence[int], time: float = UNTIMED, rating: float = np.nan) -> Self:
        return cls(
            np.array(items, np.int32), np.full(len(items), time), np.full(len(items), rating, np.float32)
        )

    def followed_by(self, *later: "History") -> Self:
        return type(self)(*map(np.concatenate, zip(self, *later, strict=True)))


def _holds_run(items: Array, run: list[int]) -> bool:
    firsts = np.flatnonzero(items == run[0])
    return any(items[first : first + len(run)].tolist() == run for first in firsts)


class Users(Mapping[str, Array]):
    """Each user's items, as tokens."""

    def __init__(self, table: Histories) -> None:
        self.table, self._places = table, {user: at for at, user in enumerate(table.users)}
        self._later: MutableMapping[str, History] = {}  # the whole history of each user who has later rows

    def __getitem__(self, user: str) -> Array:
        if user not in self:
            raise KeyError(user)
        return self.history(user).items

    def __contains__(self, user: object) -> bool:
        return user in self._places or user in self._later

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys([*self._places, *self._later]))

    def __len__(self) -> int:
        return len(self._places) + sum(user not in self._places for user in self._later)

    def fork(self) -> Self:
        """What is added to it leaves this one as it is."""
        fork = copy(self)
        fork._later = ChainMap({}, self._later)
        return fork

    def history(self, user: str | None) -> History:
        if user is None or user not in self:
            return History.of([])
        if user in self._later:
            return self._later[user]
        table, at = self.table, self._places[user]
        rows = slice(table.starts[at], table.starts[at + 1])
        times = np.full(rows.stop - rows.start, UNTIMED) if table.times is None else table.times[rows]
        ratings = np.full(len(times), np.nan, np.float32) if table.ratings is None else table.ratings[rows]
        return History(table.items[rows], times, ratings)

    def gathered(self, users: Sequence[str], histories: Sequence[History]) -> Histories:
        starts, (items, times, ratings) = (
            np.cumsum([0, *(len(one.items) for one in histories)]),
            History.of([]).followed_by(*histories),
        )
        return replace(self.table, users=users, starts=starts, items=items, times=times, ratings=ratings)

    def everyone(self) -> Histories:
        """As a table to store."""
        found = self.gathered(users := list(self), [self.history(user) for user in users])
        assert found.times is not None and found.ratings is not None
        timed, rated = (found.times != UNTIMED).any(), not np.isnan(found.ratings).all()
        return replace(found, times=found.times if timed else None, ratings=found.ratings if rated else None)

    def _unseen(
        self, history: History, rows: list[tuple[int, float, float]]
    ) -> list[tuple[int, float, float]]:
        """A row is known by its item and time. Without times, by its item, or by its run if items repeat."""
        timeless, repeats = all(time == UNTIMED for _, time, _ in rows), self.table.habits.repeats
        if timeless and repeats:
            return [] if _holds_run(history.items, [item for item, _, _ in rows]) else rows
        own = np.isin(history.items, [item for item, _, _ in rows])
        seen, found = set(zip(history.items[own].tolist(), history.times[own].tolist(), strict=True)), []
        had = {item for item, _ in seen}
        for item, time, rating in rows:
            if not (
                (item, time) in seen
                or (not repeats and ((item, UNTIMED) in seen or (time == UNTIMED and item in had)))
            ):
                seen.add((item, time))
                found.append((item, time, rating))
        return found

    def add(self, rows: Sequence["Row"], names: Names) -> tuple[int, list[str]]:
        """The number of rows that were new, and the items that the model lacks."""
        if (
            any(row.time is None for row in rows)
            and self.table.times is not None
            and self.table.times.min() > UNTIMED
        ):
            raise TruError("the model's table has times, so each row needs one")
        by_user, unknown, count = defaultdict(list), [], 0
        for user, name, time, rating in rows:
            if len(found := names.matches(name)) == 1:
                by_user[user].append(
                    (found[0], UNTIMED if time is None else time, np.nan if rating is None else rating)
                )
            else:
                unknown.append(name)
        for user, own in by_user.items():
            if later := self._unseen(history := self.history(user), own):
                items, times, ratings = zip(*later, strict=True)
                last = history.times.max(initial=UNTIMED)
                given = np.where(np.equal(times, UNTIMED), last, times)
                history = history.followed_by(
                    History(np.array(items, np.int32), given, np.array(ratings, np.float32))
                )
                order, count = np.argsort(history.times, kind="stable"), count + len(later)
                self._later[user] = self._arranged(user, History(*(column[order] for column in history)))
        return count, unknown

    def _arranged(self, user: str, history: History) -> History:
        """With its ties in the order that a compile would give them."""
        if self.table.habits.ordered_ties:
            return history
        found = self.gathered([user], [history]).with_ties_shuffled()
        return History(
            found.items, history.times, history.ratings if found.ratings is None else found.ratings
        )
