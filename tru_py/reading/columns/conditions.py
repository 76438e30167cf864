"""`--where`: the rows of a table that meet conditions such as event=purchase or rating>=4."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress
from operator import eq, ge, gt, le, lt, ne

import polars as pl

from tru_py.core.errors import TruError
from tru_py.core.wording import first_few
from tru_py.reading.columns.cells import Columns, as_names, blanked, of_batch
from tru_py.reading.columns.headers import key
from tru_py.reading.columns.numbers import read_numbers
from tru_py.reading.columns.times import holds_dates, moment, read_times, seconds, unix_unit
from tru_py.reading.formats.table import Batch, Table

_CONDITION = re.compile(r"(?s)\s*([^=!<>]+?)\s*(?:=(?==))?(!=|<=|>=|=|<|>)\s*(.*?)\s*")
_SIGNS = {"=": eq, "!=": ne, "<": lt, "<=": le, ">": gt, ">=": ge}
_DAY = 86_400  # seconds


def _equal(column: pl.Series, value: str) -> pl.Series:
    """In any letter case. A list is equal to each of its items, and 5.0 to 5."""

    def folded(cells: pl.Series) -> pl.Series:
        return as_names(cells).str.to_lowercase().str.replace(r"^(-?\d+)\.0+$", "$1").fill_null("")

    wanted = folded(pl.Series([value]))[0]
    if column.dtype == pl.List:
        return column.list.eval(pl.element().cast(pl.String).str.to_lowercase() == wanted).list.any()
    return folded(column) == wanted


def _meets(columns: Columns, label: str, sign: str, value: str, spelling: str | None) -> pl.Series:
    column = columns.frame.get_column(label, default=pl.Series([None] * len(columns.lines), dtype=pl.String))
    of_dates = holds_dates(pl.Series([value]))
    if sign in ("=", "!=") and not (of_dates and (holds_dates(column) or column.dtype.is_numeric())):
        return _equal(column, value).fill_null(False) == (sign == "=")
    if not of_dates:
        bound = pl.Series([value]).cast(pl.Float64, strict=False).fill_nan(None)[0]
        if bound is None:
            raise TruError(f"--where compares {label} with {value!r}, which is neither a number nor a date")
        return _SIGNS[sign](read_numbers(columns, blanked(column), label), bound)
    times = seconds(read_times(columns, blanked(column), spelling, False))
    if times.count() and not (holds_dates(column) or unix_unit(times.drop_nulls())):
        raise TruError(f"--where compares {label} with a date, but it holds neither dates nor Unix times")
    step = 1e-6 if ":" in value else _DAY  # a date stands for its whole day
    return _SIGNS[sign]((times / step).floor(), moment(value) / step // 1)


def meeting(columns: Columns, where: Sequence[str], spelling: str | None = None) -> pl.Series:
    """Whether each row meets all conditions. Of several = on one column, any will do."""
    header, met = columns.table.header, dict[str, pl.Series]()
    labels = {spell(label): label for spell in (key, str.casefold) for label in header[::-1]}
    for condition in where:
        if not (found := _CONDITION.fullmatch(condition)):
            raise TruError(f"cannot read --where {condition!r}; write it like event=purchase or 'rating>=4'")
        if (
            label := labels.get(found[1].casefold())
            or labels.get(key(found[1]))
            or labels.get(key(found[1]) + "s")
        ) is None:
            raise TruError(f"{columns.table.name} has no column {found[1]!r}; it has {first_few(header, 20)}")
        rows = _meets(columns, label, found[2], found[3], spelling).fill_null(False)
        group = label if found[2] == "=" else condition
        met[group] = met.get(group, rows) | rows
    return pl.DataFrame(met).select(pl.all_horizontal(pl.all())).to_series()


def narrowed(table: Table, where: Sequence[str], spelling: str | None) -> Table:
    def batches() -> Iterator[Batch]:
        for lines, rows in table.batches():
            kept = meeting(of_batch(table, (lines, rows)), where, spelling)
            table.left_out[f"row(s) by --where {', '.join(where)}"] += int((~kept).sum())
            if kept.any():
                rows = list(compress(rows, kept)) if isinstance(rows, list) else rows.filter(kept)
                yield pl.Series(lines).filter(kept), rows

    return replace(table, batches=batches)
