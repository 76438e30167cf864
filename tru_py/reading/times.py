"""Times, as numbers or as dates in the common spellings. Only their order matters."""

import polars as pl

from tru_py.reading.numbers import read_numbers, readings
from tru_py.reading.table import Table

_CLOCK = (
    r"(?i)(?:T|\b)(?<hour>\d{1,2}):(?<minute>[0-5]\d)(?::(?<second>[0-6]\d(?:[.,]\d+)?))?"
    r"\s*(?:(?<half>[ap])\.?m\b\.?)?\s*(?:Z|UTC|GMT)?\s*(?:(?<sign>[-+])(?<hours>\d\d):?(?<minutes>\d\d)?\b)?"
)
_WEEKDAY = r"(?i)\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*\b|\b(at|of)\b"
# Each shape, once its parts are separated by single spaces, with its format in day-first order.
_SHAPES = {
    r"^\d{4} \d\d? \d\d?$": "%Y %m %d",
    r"^\d{4} [a-z]+ \d\d?$": "%Y %b %d",
    r"^\d\d? [a-z]+ \d{4}$": "%d %b %Y",
    r"^\d\d? [a-z]+ \d\d$": "%d %b %y",
    r"^[a-z]+ \d\d? \d{4}$": "%b %d %Y",
    r"^[a-z]+ \d\d? \d\d$": "%b %d %y",
    r"^\d\d? \d\d? \d{4}$": "%d %m %Y",
    r"^\d\d? \d\d? \d\d$": "%d %m %y",
}


def _days(dates: pl.Series, order: str) -> pl.Series:
    """Days since 1970 for dates with no time of day, or null."""
    parts = (
        dates.str.to_lowercase()
        .str.replace_all(_WEEKDAY, "")
        .str.replace_all(r"(\d)(st|nd|rd|th)\b", "$1")
        .str.replace_all(r"([a-z]{3})[a-z]*", "$1")
        .str.replace_all(r"[-/.,\s年月日]+", " ")
        .str.strip_chars()
        .str.replace(r"^(\d{4})(\d\d)(\d\d)$", "$1 $2 $3")
        .str.replace(r"^(\d{4} \d\d?)$", "$1 1")
        .str.replace(r"^([a-z]{3} \d{4})$", "1 $1")
    )
    text, swapped = pl.col("text"), "%m %d" if order == "mdy" else "%d %m"
    days = (
        pl.when(text.str.contains(shape)).then(text).str.to_date(form.replace("%d %m", swapped), strict=False)
        for shape, form in _SHAPES.items()
    )
    return parts.to_frame("text").select(pl.coalesce(days).cast(pl.Int64)).to_series()


def _microseconds(column: pl.Series) -> pl.Series:
    """The time of day in UTC; 0 where there is none, and null where there is no such hour."""
    hour, minute, second, hours, minutes = (
        pl.col(name).str.replace(",", ".").cast(pl.Float64, strict=False).fill_null(0)
        for name in ("hour", "minute", "second", "hours", "minutes")
    )
    half = pl.col("half").str.to_lowercase()
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "p"))
    zone = (60 * hours + minutes) * (1 - 2 * pl.col("sign").eq_missing("-"))
    total = ((60 * hour + minute - zone) * 60 + second) * 1e6
    clock = column.str.extract_groups(_CLOCK).struct.unnest()
    return clock.select(pl.when(hour <= 24).then(total.round().cast(pl.Int64))).to_series()


def _instants(column: pl.Series) -> dict[str, pl.Series]:
    """Microseconds since 1970, with the day first ("dmy") and with the month first ("mdy")."""
    dates, clock = column.str.replace(_CLOCK, " "), _microseconds(column)
    distinct = dates.drop_nulls().unique()
    orders = ("dmy",) if distinct.str.contains(r"^\d\d?\.\s?\d").all() else ("dmy", "mdy")  # 1.2.2024
    return {
        order: dates.replace_strict(distinct, _days(distinct, order), default=None, return_dtype=pl.Int64)
        * 86_400_000_000
        + clock
        for order in orders
    }


def holds_dates(column: pl.Series) -> bool:
    """Whether a column's first values are more often dates than numbers."""
    if column.dtype != pl.String:
        return column.dtype.is_temporal()
    first = column.drop_nulls().head(100)
    numbers = max(values.count() for values in readings(first).values())
    return numbers < len(first) and numbers < max(values.count() for values in _instants(first).values())


def read_times(table: Table, column: pl.Series, spelling: str | None = None) -> pl.Series:
    """Numbers in the order of the times."""
    table.refuse(column.is_null(), "the time is missing")
    if column.dtype.is_temporal():
        return column.dt.epoch("us") if column.dtype in (pl.Date, pl.Datetime) else column.to_physical()
    if not holds_dates(column):
        return read_numbers(table, column, "time", spelling)
    found = _instants(column)
    fewest = min(times.null_count() for times in found.values())
    fits = [found[spelling]] if spelling in found else [t for t in found.values() if t.null_count() == fewest]
    table.refuse(fits[0].is_null(), "cannot read the time {}; write it like 2024-01-31 09:30", column)
    if not fits[0].rank("dense").equals(fits[-1].rank("dense")):
        advice = "write time:dmy or time:mdy in --columns, as in source,target,time:dmy"
        table.refuse(
            fits[0] != fits[-1], f"the date {{}} could have the day or the month first; {advice}", column
        )
    return fits[0]
