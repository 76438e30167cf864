"""Nodes' names, and their tokens."""

import hashlib

import polars as pl

from tru_py.core.aliases import Array
from tru_py.reading.table import Table
from tru_py.tokenizing.words import FIRST_WORD, UNKNOWN

MAX_NAME = 4096  # characters


def checked_names(table: Table, column: pl.Series, role: str) -> pl.Series:
    """A column of names as text. An accent is the same name however Unicode composes it."""
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary):
        table.refuse(pl.Series([True]), f"the {role} is of the type {column.dtype}, not a name")
    if column.dtype.is_float():  # a frame turns whole numbers into floats when one is missing
        column = column.fill_nan(None)
        whole = column.cast(pl.Int64, strict=False)
        column = whole if whole.cast(column.dtype).equals(column) else column
    names = column.cast(pl.String).str.normalize("NFC")
    table.refuse(names.is_null() | (names == ""), f"the {role} is missing")
    table.refuse(names.str.len_chars() > MAX_NAME, f"the {role} is longer than {MAX_NAME:,} characters")
    return names


def look_alikes(names: pl.Series) -> list[str]:
    """A line for the summary about names that may be slips of the hand. They stay distinct nodes."""
    worded = names.filter(names.str.contains(r"^\D+$"))
    folded = worded.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"[\s\p{P}]", "")
    alike = pl.DataFrame({"name": worded, "folded": folded}).filter(folded.is_duplicated() & (folded != ""))
    if alike.is_empty():
        return []
    first, second = alike.sort("folded", "name")["name"][:2]
    return [
        f"kept apart: {len(alike):,} names alike but for case or punctuation, as {first!r} and {second!r}"
    ]


def token_ids(mentions: pl.Series, names: pl.Series) -> Array:
    """The token of each mention, where name i has the id FIRST_WORD + i."""
    tokens = names.to_frame("name").with_row_index("id", FIRST_WORD)
    found = mentions.to_frame("name").join(tokens, on="name", how="left", maintain_order="left")
    return found["id"].fill_null(UNKNOWN).cast(pl.Int32).to_numpy(writable=True)


def content_digest(names: pl.Series, *arrays: Array) -> str:
    digest = hashlib.sha256(names.str.join("\0").item().encode())
    for array in arrays:
        digest.update(array.astype("<f8").tobytes())
    return digest.hexdigest()
