"""Times, as numbers or as dates in the common spellings."""

import re
import shlex
from contextlib import suppress
from datetime import UTC, datetime
from itertools import repeat, takewhile

import numpy as np
import polars as pl
from dateutil.parser import parse

from tru_py.core.errors import TruError
from tru_py.reading.columns.cells import Columns, as_names, blanked
from tru_py.reading.columns.headers import words
from tru_py.reading.columns.numbers import read_numbers, readings

_CLOCK = (
    r"(?i)(?:T|\b)(?<hour>[01]?\d|2[0-4]):(?<minute>[0-5]\d)(?::(?<second>[0-6]\d(?:[.,]\d+)?))?"
    r"(?<half>\s*[ap]\.?m\b)?"
)
_DAY_OR_MONTH_FIRST = re.compile(r"(?<![\d/.-])(\d\d?)[-/. ]+\d\d?[-/., ]+\d\d")
_UNITS = (1, 1e3, 1e6, 1e9)  # of Unix times, to a second
_UNIX = (1e8, 4.2e9)  # seconds, from 1973 to 2103
_ORDERS = ["dmy", "mdy"]
_PARTS = {
    "year": "",
    "month": "",
    "day": "1",
    "hour": "0",
    "minute": "0",
    "second": "0",
}  # each with its start
_NO_YEAR = datetime(1, 1, 1)


def _offset(zone: str | None, seconds: int | None) -> int | None:
    if zone and seconds is None:
        raise ValueError  # CST and IST each name several zones
    return seconds


def _midnight(text: str, order: str) -> int | None:
    """Microseconds since 1970, if `text` is a date whose day and month can be in this order."""
    text = re.sub(r"[年月]", "/", re.sub(r"日|(GMT|UTC)(?=[-+])", " ", text[:100]))  # dateutil inverts GMT+1
    short = _DAY_OR_MONTH_FIRST.search(text.replace(" 0:00", ";"))
    try:
        day = parse(text, default=_NO_YEAR, dayfirst=bool(short) and order == "dmy", tzinfos=_offset)
        fits = not short or int(short[1]) == (day.day if order == "dmy" else day.month)
        return (
            round(day.replace(tzinfo=day.tzinfo or UTC).timestamp() * 1e6) if fits and day.year > 1 else None
        )
    except (ValueError, ArithmeticError):
        return None


def _instants(column: pl.Series, orders: list[str]) -> list[pl.Series]:
    """The times in each order, null from the first day that does not fit it. dateutil sees each day once."""
    days, clock = column.str.replace(_CLOCK, " 0:00$half"), column.str.extract_groups(_CLOCK).struct
    hour, minute, second = (
        clock.field(part).str.replace(",", ".").cast(pl.Float64).fill_null(0) for part in clock.fields[:3]
    )
    hour = hour.zip_with(clock.field("half").is_null(), hour % 12)
    offsets = ((3600 * hour + 60 * minute + second) * 1e6).round().cast(pl.Int64)
    distinct, found = days.drop_nulls().unique(maintain_order=True), []
    for order in orders:
        known = list(takewhile(lambda day: day is not None, map(_midnight, distinct, repeat(order))))
        midnights = days.replace_strict(distinct[: len(known)], known, default=None, return_dtype=pl.Int64)
        found.append((midnights + offsets).cast(pl.Datetime("us")))
    return found


def holds_dates(column: pl.Series, share: float = 0.5) -> bool:
    """Whether more than this share of a column's first values are dates, and more than are numbers."""
    if column.dtype != pl.String:
        return column.dtype.is_temporal()
    first = blanked(column.head(10_000)).drop_nulls().head(100)
    least = max(share * len(first), *(values.count() for values in readings(first).values()))
    return least < len(first) and any(least < times.count() for times in _instants(first, _ORDERS))


def rough_times(column: pl.Series) -> pl.Series:
    """A column of times as anything that has their order, with null for what does not fit."""
    if column.dtype == pl.String and holds_dates(column):
        return max(_instants(blanked(column), _ORDERS), key=pl.Series.count).alias(column.name)
    return column if column.dtype.is_temporal() else readings(column)["point"].alias(column.name)


def joined_moments(frame: pl.DataFrame) -> list[pl.Expr]:
    """A column such as "date+time" or "year+month+day" for each time that the table holds in parts."""
    parts: dict[tuple[str, ...], dict[str, str]] = {}
    for label, name in ((label, words(label)) for label in frame.columns if words(label)):
        parts.setdefault(tuple(name[:-1]), {})[name[-1]] = label
    joined, first = [], frame.head(100)
    for own in (own for own in parts.values() if {"year", "month"} <= {*own}):
        labels = list(takewhile(bool, (own.get(part, "") for part in _PARTS)))
        cells = [pl.lit(as_names(blanked(frame[label]))).str.strip_suffix(".0") for label in labels]
        cells += [pl.lit(start) for start in _PARTS.values()][len(cells) :]
        text = pl.format("{}/{}/{} {}:{}:{}", *cells[:4], *(cell.str.zfill(2) for cell in cells[4:]))
        joined.append(text.alias("+".join(labels)))
    texts = first.select(pl.selectors.string(), pl.selectors.by_dtype(pl.Time, pl.Date).cast(pl.String))
    for clock in (c.name for c in texts if c.count() and c.str.contains(f"^{_CLOCK}$").all()):
        days = [c.name for c in texts if holds_dates(c) and not c.str.contains(_CLOCK).any()]
        for day in sorted(
            days, key=lambda day: abs(frame.columns.index(day) + 1 - frame.columns.index(clock))
        )[:1]:
            joined.append(pl.concat_str(day, clock, separator=" ").alias(f"{day}+{clock}"))
    return joined


def unix_unit(times: pl.Series) -> float | None:
    """How many of them make a second, if the numbers are Unix times."""
    units = (
        unit for unit in _UNITS if times.is_between(_UNIX[0] * unit, _UNIX[1] * unit).sum() > 0.9 * len(times)
    )
    return next(units, None)


def seconds(times: pl.Series) -> pl.Series:
    """Since 1970 for dates and Unix times of any unit. Other numbers stay as they are."""
    return (
        times.dt.epoch("us") / 1e6
        if times.dtype == pl.Datetime
        else times.cast(pl.Float64) / (unix_unit(times) or 1)
    )


def moment(text: str | float) -> float:
    """A date, or one of a table's own numbers, on the scale of `seconds`."""
    with suppress(ValueError):
        number = float(text)
        return number / next((unit for unit in _UNITS if _UNIX[0] <= number / unit <= _UNIX[1]), 1)
    day_first, month_first = _instants(pl.Series([str(text)]), _ORDERS)
    moments = {*seconds(day_first), *seconds(month_first)} - {None}
    if len(moments) != 1:
        raise TruError(f"cannot read the date {text!r}; write it like 2024-01-31 or 2024-01-31 09:30")
    return moments.pop()


def read_times(columns: Columns, column: pl.Series, spelling: str | None, alone: bool) -> pl.Series:
    """Dates, or the table's own numbers. In a table that is read `alone`, only their order must be sure."""
    if column.dtype in (pl.Date, pl.Datetime):
        return column.dt.epoch("us").cast(pl.Datetime("us"))
    if column.dtype.is_temporal():
        return column.to_physical()
    if not holds_dates(column, 0):
        return read_numbers(columns, column, "time", spelling)
    found = _instants(column, [spelling] if spelling in _ORDERS else _ORDERS)
    fits = [times for times in found if times.count() == max(other.count() for other in found)]
    columns.refuse(
        fits[0].is_null() & column.is_not_null(),
        "cannot read the time {}; write it like 2024-01-31 09:30",
        column,
    )
    if fits[0].equals(fits[-1]) or column.str.contains(r"^\d\d?\.\s?\d").all():  # 1.2.2024 has the day first
        return fits[0]
    if not (alone and fits[0].rank("dense").equals(fits[1].rank("dense"))):
        named = f"time:dmy={column.name}" if columns.table.headed else "source,target,time:dmy"
        advice = f"write time:dmy or time:mdy in --columns, as in --columns {shlex.quote(named)}"
        columns.refuse(
            fits[0] != fits[1], f"the date {{}} could have the day or the month first; {advice}", column
        )
    # Days in a row are likelier than the same day of several months.
    month_first = int(np.argmin([np.ptp(seconds(times).drop_nulls().to_numpy()) for times in fits]))
    columns.table.notes.append(f"dates taken to have the {'month' if month_first else 'day'} first")
    return fits[month_first]


def on_one_scale(parts: list[tuple[str, pl.Series]]) -> list[pl.Series]:
    """The times of several named files, which may have dates, or Unix times in different units."""
    units = [0 if times.dtype == pl.Datetime else unix_unit(times) for _, times in parts]
    names = {unit: name for unit, (name, _) in zip(units, parts, strict=True)}
    if 0 in names and None in names:
        raise TruError(f"{names[0]} has dates, but the times of {names[None]} are not dates or Unix times")
    if len(names) == 1 or None in names:
        return [times for _, times in parts]
    return [seconds(times) for _, times in parts]
