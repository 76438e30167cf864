"""Which columns of a table hold what. Where no name tells, the values must leave no real doubt."""

import numpy as np
import polars as pl

from tru_py.core.errors import TruError
from tru_py.reading.headers import Roles, is_identifier, named_columns, requested_roles, with_quantities
from tru_py.reading.numbers import readings
from tru_py.reading.table import Table
from tru_py.reading.times import holds_dates

_UNIX = (1e8, 4.2e9)  # seconds, from 1973 to 2103
_USUAL_WEIGHT = 10  # counts and ratings have a median no higher
_EVIDENCE = 100  # distinct values that it takes to call a rising column a clock


def _is_log(table: Table, values: np.ndarray) -> bool:
    """Many values that nearly always rise, over links that repeat. A list sorted by weight has no repeats."""
    steps = np.sign(np.diff(values))
    if np.count_nonzero(steps) < _EVIDENCE or np.sum(steps < 0) > 0.05 * np.count_nonzero(steps):
        return False
    return pl.DataFrame({"source": table.columns[0], "target": table.columns[1]}).is_duplicated().any()


def _is_numeric(column: pl.Series) -> bool:
    first = column.drop_nulls().head(100)
    return any(values.count() > len(first) / 2 for values in readings(first).values())


def _role_of(table: Table, column: pl.Series) -> str | None:
    """ "weight", "time", or None where the values could be either or are neither."""
    if holds_dates(column):
        return "time"
    numbers = max(readings(column).values(), key=pl.Series.count)
    special = (
        column.cast(pl.String).str.contains(r"(?i)^[-+]?(nan|inf|infinity)$").any()
        if column.dtype == pl.String
        else False
    )
    values = numbers.drop_nulls().to_numpy()
    if not len(values) or len(values) < column.count() / 2:
        return "weight" if special else None
    for unit in (1, 1e3, 1e6, 1e9):
        if np.mean((values >= _UNIX[0] * unit) & (values <= _UNIX[1] * unit)) > 0.9:
            return "time"
    if _is_log(table, values):
        return "time"
    counting = (
        values.min() < values.max() and (np.diff(values) >= 0).all() and (values == values.round()).all()
    )
    small = np.quantile(values, 0.5, method="lower") <= _USUAL_WEIGHT
    gaps = len(values) < len(column) or values.min() < 0
    return "weight" if small and (gaps or not counting or values.max() > 1e6) else None


def _guessed(table: Table, found: dict[str, int], columns: list[int]) -> Roles:
    """`found`, and a role for each of `columns` from its values."""
    found, guesses = dict(found), {column: _role_of(table, table.columns[column]) for column in columns}
    for column, role in sorted(guesses.items(), key=lambda guess: guess[1] is None):
        if role is None and "time" in found and _is_numeric(table.columns[column]):
            role = "weight"
        if role is None or role in found:
            roles = ["_"] * max(column + 1, found["source"] + 1, found["target"] + 1)
            roles[found["source"]], roles[found["target"]], roles[column] = "source", "target", "{}"
            weight, time, skip = (",".join(roles).format(word) for word in ("weight", "time", "_"))
            raise TruError(
                f"{table.label(column)} of {table.name} could be a weight or a time; say which with "
                f"--columns {weight} or --columns {time}, or skip it with --columns {skip}"
            )
        found[role] = column
    return Roles(found)


def _telling(table: Table, found: dict[str, int]) -> list[int]:
    """The columns of unusual name that may yet count: the only dates, or the only numbers beside the ends."""
    others = [
        at
        for at in range(len(table.columns))
        if at not in found.values() and not is_identifier(table.label(at))
    ]
    others = [at for at in others if table.header and table.header[at]]
    if "time" in found or table.nodes:
        return []
    if len(dates := [at for at in others if holds_dates(table.columns[at])]) == 1:
        return dates
    return others if len(others) == 1 and len(found) == 2 and _is_numeric(table.columns[others[0]]) else []


def roles_of(table: Table, columns: str | None) -> Roles:
    width = len(table.columns)
    if width < 2:
        table.refuse(
            pl.Series([True]), "a link needs a source and a target, separated by a comma, a tab or a space"
        )
    if columns:
        return requested_roles(columns, table.header, width, table.name)
    if found := named_columns(table.header or []):
        return _guessed(table, found, _telling(table, found))
    named = with_quantities({}, table.header or [])
    free = [column for column in range(width) if column not in named.values()]
    if (
        not 2 <= len(free) <= 4
        or (table.header and not table.header[free[0]])
        or holds_dates(table.columns[free[0]])
    ):
        raise TruError(
            f"cannot tell which columns of {table.name} hold the links; say so with --columns, "
            "as in source,target,_,time, or add --format walks"
        )
    return _guessed(table, {"source": free[0], "target": free[1], **named}, free[2:])
