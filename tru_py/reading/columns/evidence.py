"""What the values of a column show about the role that it could have."""

import polars as pl

from tru_py.reading.columns.cells import as_names, blanked, placeholders
from tru_py.reading.columns.headers import ROLES, VISITS, Roles, ranked, words
from tru_py.reading.columns.numbers import first_numbers
from tru_py.reading.columns.times import holds_dates, rough_times, unix_unit

ENOUGH = 20  # rows, or repeats, that it takes to trust a pattern
_MANY = 10  # users or items, of which no real one has most rows
_USUAL_WEIGHT = 10  # counts and ratings have a median no higher
_CLOCK = 100  # distinct values that it takes to call a rising column a clock


def is_dated(column: pl.Series) -> bool:
    """Whether it holds dates, or Unix times under a name that is not that of an id."""
    numbers = (
        None if {"id", "isbn", "no", "number"} & {*words(column.name)} else first_numbers(column.head(1000))
    )
    return holds_dates(column) or (numbers is not None and bool(unix_unit(numbers)))


def is_trait(frame: pl.DataFrame, label: str, owner: str, other: str) -> bool:
    """Whether a column varies, but never for one `owner`, though that recurs with `other` values."""
    owners, pairs = frame[owner].n_unique(), frame[[owner, label]].n_unique()
    repeats, values = frame[[owner, other]].n_unique() - owners, frame[label].drop_nulls()
    unusual = len(values) - int(values.hash().unique_counts().to_numpy().max(initial=0))
    return repeats >= ENOUGH and pairs - owners < 0.02 * min(repeats, unusual)


def agree(frame: pl.DataFrame, role: str, first: str, second: str) -> bool:
    """Whether two columns tell the same: an order of the rows, or a thing and its name or group."""
    both = frame[[first, second]].drop_nulls()
    if role == "time":
        return pl.DataFrame(list(map(rough_times, both))).drop_nulls().sort(first, second)[second].is_sorted()
    alike = pl.List not in both.dtypes and both.n_unique() <= 1.1 * max(column.n_unique() for column in both)
    return role == "weight" or alike


def _against_names(column: pl.Series, noun: str) -> str | None:
    if column.dtype.is_nested():
        return None
    if holds_dates(column):
        return "holds dates"
    names = as_names(column)
    real = names.filter(~names.is_in(placeholders(names)))
    if len(names) > 2 * len(real):
        return f"has no {noun} in {len(names) - len(real):,} of {len(names):,} rows"
    uses = real.rename("name").value_counts(sort=True)
    if len(real) >= ENOUGH and len(uses) > (0.9 * len(real) if is_dated(column) else len(real) - 1):
        return "never recurs"
    return f"is {uses[0, 0]!r} in most rows" if len(uses) >= _MANY and uses[0, 1] > len(real) / 2 else None


def objection(
    frame: pl.DataFrame, roles: Roles, role: str, label: str, rank: int, of_histories: bool
) -> str | None:
    """Why a column, whose name has this rank, should not have the role. `roles` are those chosen so far."""
    if role in ("source", "target"):
        if role == "source" and (pl.List in frame.dtypes or rank == 0) and frame[label].is_unique().all():
            return None  # each row holds all of a user's items
        return _against_names(frame[label], ROLES[role])
    column, user, item = blanked(frame[label]), roles["source"], roles["target"]
    if role == "time" and rank == 0:
        return None
    if role == "time" and of_histories and column.null_count() > len(column) / 2:
        return "is mostly empty"
    if role == "time" and rank > 1 and not is_dated(column) and first_numbers(column) is None:
        return "holds neither dates nor numbers"
    if (of_histories or role == "time") and is_trait(frame, label, item, user):
        return f"is a trait of {item}"
    of_person = of_histories and role == "time" and rank > 1 and ranked("user", [user]).get(user) != VISITS
    return f"is a trait of {user}" if of_person and is_trait(frame, label, user, item) else None


def owners_of_visits(frame: pl.DataFrame, roles: Roles) -> list[str]:
    """Columns of many names that are each the same throughout a session or an order, as its customer is."""
    least = max(frame[roles["source"]].n_unique() ** 0.5, _MANY)
    taken = {*roles.values(), *ranked("item", frame.columns)}
    free = (column for column in frame if column.name not in taken and not column.dtype.is_nested())
    named = (c for c in free if not is_dated(c) and (first_numbers(c) is None or "id" in words(c.name)))
    many = (c.name for c in named if least <= c.n_unique() < frame[roles["source"]].n_unique())
    return [label for label in many if is_trait(frame, label, roles["source"], roles["target"])]


def quantity_role(frame: pl.DataFrame, roles: Roles, label: str) -> str | None:
    """Of unnamed numbers: "weight", "time", or None where they could be either or are neither."""
    if (numbers := first_numbers(frame[label])) is None:
        return None
    rises, falls = int((numbers.diff() > 0).sum()), int((numbers.diff() < 0).sum())
    rising = rises + falls >= _CLOCK and falls <= 0.05 * (rises + falls)
    if rising and frame[[roles["source"], roles["target"]]].is_duplicated().any():
        return "time"  # a list that is sorted by weight repeats no link
    counting = rises and not falls and (numbers == numbers.round().clip(0, 1e6)).sum() == len(frame)
    return "weight" if not counting and (numbers > _USUAL_WEIGHT).sum() <= len(numbers) / 2 else None
