"""Numbers as people write them: 1234.5, 1,234.5, 1.234,5, 1 234,5, −3, $5, 50% and TRUE."""

import polars as pl

from tru_py.reading.columns.cells import Columns

_DRESSING = r"[$€£¥%'’]|\s"
_SHAPES = {
    "point": r"^[-+]?(\d*|[1-9]\d{0,2}(,\d{2,3})*,\d{3})(\.\d*)?([eE][-+]?\d+)?$",
    "comma": r"^[-+]?(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?([eE][-+]?\d+)?$",
}
_FLAGS = {"true": "1", "yes": "1", "false": "0", "no": "0"}


def readings(column: pl.Series) -> dict[str, pl.Series]:
    """The column's values with a decimal "point" and a decimal "comma". What is not such a number is null."""
    if column.dtype != pl.String:
        numeric = column.dtype.is_numeric() or column.dtype == pl.Boolean
        return {
            "point": column.cast(pl.Float64) if numeric else pl.Series([None] * len(column), dtype=pl.Float64)
        }
    text = (
        column.str.replace_all(_DRESSING, "")
        .str.replace("−", "-")
        .str.replace(r"^\((.*)\)$|^(.+)-$", "-$1$2")
    )
    text = text.str.to_lowercase().replace(_FLAGS)
    plain = {
        "point": text.str.replace_all(",", "", literal=True),
        "comma": text.str.replace_all(".", "", literal=True).str.replace(",", ".", literal=True),
    }
    scale = 1 + 99 * column.str.ends_with("%").cast(pl.Float64)
    return {
        mark: (plain[mark].cast(pl.Float64, strict=False) / scale).set(~text.str.contains(shape), None)
        for mark, shape in _SHAPES.items()
    }


def first_numbers(column: pl.Series) -> pl.Series | None:
    """The first million values, if a column is mostly numbers."""
    column = column.head(1_000_000).drop_nulls()
    if column.dtype == pl.String and len(column) and not column.cast(pl.Float64, strict=False).null_count():
        return column.cast(pl.Float64)
    if any(values.count() > min(len(column), 100) / 2 for values in readings(column.head(100)).values()):
        return max(readings(column).values(), key=pl.Series.count).drop_nulls()
    return None


def read_numbers(columns: Columns, column: pl.Series, role: str, mark: str | None = None) -> pl.Series:
    """Finite numbers, with null for an empty cell. Whole numbers stay exact, as nanoseconds need."""
    by_semicolons = columns.table.separator == ";"  # they go with decimal commas
    plain = [pl.Int64] if by_semicolons or mark == "comma" else [pl.Int64, pl.Float64]
    casts = (column.cast(kind, strict=False) for kind in plain if column.dtype == pl.String)
    values = next((cast for cast in casts if cast.null_count() == column.null_count()), column)
    found = {"point": values} if values.dtype.is_integer() else readings(values)
    fewest = min(values.null_count() for values in found.values())
    fits = [mark] if mark in found else [name for name in found if found[name].null_count() == fewest]
    first, last = found[fits[0]], found[fits[-1]]
    faulty = column.is_not_null() & ~first.is_finite().fill_null(False)
    columns.refuse(faulty, f"the {role} {{}} is not a finite number", column)
    if len(fits) > 1 and by_semicolons != column.str.contains(",", literal=True).any():
        advice = f"write {role}:point or {role}:comma in --columns to name the decimal mark"
        columns.refuse(first != last, f"the {role} {{}} could have decimals or thousands; {advice}", column)
    return last if by_semicolons else first
