"""A catalogue: a table with a row for each item, which holds its id and perhaps a title and attributes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from tru_py.core.aliases import Array
from tru_py.core.catalogue import Catalogue, with_catalogue
from tru_py.core.errors import TruError
from tru_py.core.vocabulary import Vocabulary
from tru_py.core.wording import first_few, plural
from tru_py.reading.columns.cells import Columns, as_names, blanked, load
from tru_py.reading.columns.conditions import meeting
from tru_py.reading.columns.headers import ranked, words
from tru_py.reading.formats.opening import object_tables, open_table
from tru_py.reading.formats.table import Table, labelled
from tru_py.reading.request import Reading
from tru_py.reading.sources.paths import expand

MAX_CELL = 200  # characters, on average; a column of longer ones is prose
LEAST_COLD = 1000  # items with no rows that a model takes in, or as many as have rows
_SEPARATORS = ("|", ";", ",")
_TITLES = ("title", "name", "description", "label")


@dataclass(frozen=True, eq=False)
class Items:
    ids: pl.Series  # distinct
    attributes: pl.DataFrame
    title: str | None
    notes: list[str]

    def cold(self, mentioned: pl.Series) -> pl.Series:
        """Those that no row names. Of too many, the last are kept, which are often the newest."""
        found = self.ids.filter(~self.ids.is_in((warm := mentioned.unique()).implode()))
        kept = found.tail(max(len(warm), LEAST_COLD))
        self.notes.extend(
            [f"{plural(len(kept), 'item')} with no rows, known by attributes alone"] * bool(len(kept))
        )
        self.notes.extend(
            [f"left out {len(found) - len(kept):,} more, the catalogue's first"] * (len(found) > len(kept))
        )
        return kept

    def attached(self, vocabulary: Vocabulary, names: pl.Series) -> Vocabulary:
        places = names.replace_strict(self.ids, pl.int_range(len(self.ids), eager=True), default=None)
        if lacking := places.null_count():
            self.notes.append(f"the catalogue lacks {lacking:,} of the {len(names):,} names")
        columns = {column.name: column.gather(places).to_list() for column in self.attributes}
        return with_catalogue(vocabulary, Catalogue(columns, self.title))


def _as_lists(column: pl.Series) -> pl.Series:
    """Cells are lists if their parts recur more than the cells do. RecBole's header says so."""
    if column.dtype == pl.List:
        return column.cast(pl.List(pl.String), strict=False).list.drop_nulls()
    cells = as_names(blanked(column.cast(pl.String) if column.dtype.is_temporal() else column))
    for mark in (" ",) if column.name.endswith("_seq") else _SEPARATORS:
        parts = cells.str.split(mark).list.eval(pl.element().str.strip_chars(" []'\""))
        distinct = parts.explode().n_unique()
        if mark == " " or (
            cells.str.contains(mark, literal=True).any() and (mark == "|" or distinct < cells.n_unique())
        ):
            return parts
    return cells


def _title(frame: pl.DataFrame, headed: bool) -> str | None:
    """By its name, or in a table with no header the first column of words that mostly differ."""
    texts = [c for c in frame if c.dtype == pl.String and c.str.contains(r"\p{L}").sum() > c.count() / 2]
    varied = [column.name for column in texts if column.n_unique() > column.count() / 2]
    named = (label for word in _TITLES for label in varied if word in words(label) or not headed)
    return next(named, None)


def _ids(column: pl.Series, mentioned: pl.Series) -> pl.Series:
    """pandas writes 7 as 7.0 in a column that has a hole."""
    ids = as_names(column)
    return ids if ids.is_in(mentioned).any() else ids.str.replace(r"^(\d+)\.0$", "$1")


def _under_header(frame: pl.DataFrame, mentioned: pl.Series) -> pl.DataFrame | None:
    """Words above words are a header, as in item,category, if they name no item."""
    top = [str(cell or "") for cell in frame.row(0)] if len(frame) else []
    if not top or re.search(r"\d", "".join(top)) or mentioned.is_in(top).any():
        return None
    return frame[1:].rename(dict(zip(frame.columns, labelled(top), strict=True)))


def read_items(reading: Reading, mentioned: pl.Series) -> Items:
    """The column of ids is the one that holds most of the `mentioned` names."""
    plain = Reading("links", encoding=reading.encoding)
    found = expand([reading.items], plain)
    tables = [
        *filter(None, found.each(lambda source: open_table(source, plain))),
        *object_tables(found, plain),
    ]
    if len(tables) != 1:
        raise TruError("--items takes one table, with a row for each item")
    frame, names, table = load(tables[0]).frame, mentioned.unique().implode(), tables[0]
    if not table.headed and (below := _under_header(frame, mentioned)) is not None:
        frame, table = below, replace(table, headed=True)
    labels = list(dict.fromkeys([*ranked("item", frame.columns), *frame.columns]))
    shared = {label: int(_ids(frame[label], names).unique().is_in(names).sum()) for label in labels}
    if not any(shared.values()):
        raise TruError(f"no column of {table.name} holds the table's items, such as {mentioned[0][:200]!r}")
    label = next(label for label in labels if shared[label] >= 0.9 * max(shared.values()))
    ids = _ids(frame[label], names)
    first = ids.is_first_distinct() & ids.is_not_null()
    frame = frame.filter(first).drop(label)
    title, kept = _title(frame, table.headed), {}
    for column in (column for column in frame if column.dtype not in (pl.Struct, pl.Binary, pl.Object)):
        cells = as_names(column) if column.name == title else _as_lists(column)
        length = (cells.list.join("") if cells.dtype == pl.List else cells).str.len_chars().mean()
        if isinstance(length, float) and length <= MAX_CELL:
            kept[column.name] = cells.rename(re.sub(r":(token|float)(_seq)?$", "", column.name))
    title, attributes = kept[title].name if title in kept else None, pl.DataFrame(list(kept.values()))
    others = [name for name in attributes.columns if name != title]
    parts = [
        f"id = {label}",
        *[f"title = {title}"] * bool(title),
        *[f"attributes: {first_few(others, 8)}"] * bool(others),
    ]
    notes = [f"catalogue {table.name}: {', '.join(parts)}"]
    notes += (
        [f"left out of it: {first_few(unused)}"]
        if (unused := [c for c in frame.columns if c not in kept])
        else []
    )
    notes += [f"left out {plural(int((~first).sum()), 'row(s) of it with no id or a repeated one')}"] * (
        not first.all()
    )
    return Items(ids.filter(first), attributes, title, notes)


def meeting_nodes(catalogue: Catalogue, where: Sequence[str]) -> Array:
    """Whether each node meets the conditions."""
    frame = pl.DataFrame(catalogue.columns, strict=False)
    table = Table("the catalogue", "catalogue", [dict.fromkeys(catalogue.columns)], list, "item")
    return meeting(Columns(table, frame, pl.int_range(1, len(frame) + 1, eager=True)), where).to_numpy()
