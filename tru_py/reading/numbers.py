"""Numbers as people write them: 1234.5, 1,234.5, 1.234,5, 1 234,5, −3, $5 and 50%."""

import polars as pl

from tru_py.reading.table import Table

_DRESSING = r"[$€£¥%'’]|\s"
_SHAPES = {
    "point": r"^[-+]?(\d*|[1-9]\d{0,2}(,\d{2,3})*,\d{3})(\.\d*)?([eE][-+]?\d+)?$",
    "comma": r"^[-+]?(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?([eE][-+]?\d+)?$",
}


def readings(column: pl.Series) -> dict[str, pl.Series]:
    """The column's values with a decimal "point" and a decimal "comma". What is not such a number is null."""
    if column.dtype.is_numeric():
        return {"point": column.cast(pl.Float64)}
    if column.dtype != pl.String:
        return {"point": pl.repeat(None, len(column), dtype=pl.Float64, eager=True)}
    text = column.str.replace_all(_DRESSING, "").str.replace("−", "-").str.replace(r"^\((.*)\)$", "-$1")
    plain = {
        "point": text.str.replace_all(",", "", literal=True),
        "comma": text.str.replace_all(".", "", literal=True).str.replace(",", ".", literal=True),
    }
    scale = 1 + 99 * column.str.ends_with("%").cast(pl.Float64)
    return {
        mark: (plain[mark].cast(pl.Float64, strict=False) / scale).set(~text.str.contains(shape), None)
        for mark, shape in _SHAPES.items()
    }


def _usual_mark(table: Table, column: pl.Series) -> str | None:
    """What 1.234 or 1,234 means where nothing else in its column tells. Semicolons go with decimal commas."""
    if column.str.contains(",", literal=True).any():
        return "comma" if table.separator == ";" else None
    return None if table.separator == ";" else "point"


def read_numbers(table: Table, column: pl.Series, role: str, mark: str | None = None) -> pl.Series:
    """Finite numbers, with null for an empty cell. Whole numbers stay exact, as nanoseconds need."""
    if column.dtype.is_integer():
        return column
    if (
        column.dtype == pl.String
        and (whole := column.cast(pl.Int64, strict=False)).null_count() == column.null_count()
    ):
        return whole
    found = readings(column)
    fewest = min(values.null_count() for values in found.values())
    fits = [mark] if mark in found else [name for name in found if found[name].null_count() == fewest]
    values = found[fits[0]]
    table.refuse(
        column.is_not_null() & ~values.is_finite().fill_null(False),
        f"the {role} {{}} is not a finite number",
        column,
    )
    if len(fits) == 1 or values.equals(found["comma"]):
        return values
    if (mark := _usual_mark(table, column)) is None:
        advice = f"write {role}:point or {role}:comma in --columns to name the decimal mark"
        table.refuse(
            values != found["comma"], f"the {role} {{}} could have decimals or thousands; {advice}", column
        )
    return found[mark or "point"]
