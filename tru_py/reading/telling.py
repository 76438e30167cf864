"""Telling text, links, walks and histories apart, in a file and in a folder."""

from dataclasses import replace
from typing import Any

from tru_py.core.errors import TruError
from tru_py.reading.columns.headers import PARTS, key, named_ends, named_roles, ranked, users_and_items, words
from tru_py.reading.formats.fields import cells, prose_fields, size_of
from tru_py.reading.formats.opening import open_table
from tru_py.reading.formats.table import JSON, Table
from tru_py.reading.request import Reading
from tru_py.reading.sources.paths import Found, is_metadata
from tru_py.reading.sources.source import Source, Unusable

_ENOUGH_TEXT = 32  # files of it, after which the smaller ones are not looked at

Survey = dict[Source, tuple[Table | None, str]]  # each file's records, and its format


def format_of(table: Table) -> str:
    """A table that reads well in two ways has both, as in "text or links"."""
    if table.format:
        return table.format
    ends, prose = named_ends(table.header), prose_fields(table)
    if not ends:
        return "text" if prose or table.kind == JSON else "links"
    kind = "histories" if ends == users_and_items(table.header) else "links"
    if kind == "links" and len({*users_and_items(table.header, PARTS - 1)} - {*ends}) == 2:
        kind = "histories or links"
    if set(ends) <= set(prose):  # a graph's nodes recur on both sides
        sources, targets = (set(cells(table.sample, end)) for end in ends)
        return "text" if len(sources & targets) <= len(sources) / 2 else "text or links"
    mostly_text = size_of(table, prose) > size_of(table, table.header) / 2
    return f"text or {kind}" if mostly_text or "text" in map(str.lower, prose) else kind


def survey(found: Found, reading: Reading) -> Survey:
    """Open the files, largest first. Beside tables alone, a README or a list of nodes is skipped."""
    seen: Survey = {}
    texts = 0
    for source in sorted(found.sources, key=lambda source: -source.size):
        if texts == _ENOUGH_TEXT:
            break
        if not source.size or is_metadata(source) or (reading.format and not source.in_folder):
            continue
        try:
            table = open_table(source, replace(reading, format=None))
            seen[source] = table, format_of(table) if table else "text"
            texts += seen[source][1] == "text"
        except TruError:
            if not source.in_folder:  # a folder's file is refused or skipped when it is read
                raise
    data = (kind != "text" or (table and prose_fields(table)) for table, kind in seen.values())
    if all(table for table, _ in seen.values()) and any(data):
        found.skipped |= {source.name: "metadata file" for source in filter(is_metadata, found.sources)}
    return seen


def linked_notes(found: Found, seen: Survey) -> list[Source]:
    """The Markdown files, if they outnumber the tables. A folder's other files are then skipped."""
    notes = [source for source in found.sources if source.suffix in (".md", ".markdown")]
    others = [source for source in found.sources if source.suffix not in (".md", ".markdown")]
    tables = sum(kind != "text" for _, kind in seen.values())
    if (
        len(notes) < 2
        or sum(not is_metadata(note) for note in notes) <= tables
        or not all(s.in_folder for s in others)
    ):
        return []
    found.skipped |= {source.name: "unrelated file" for source in others}
    return notes


def _catalogue_rank(source: Source, item: str) -> int:
    """0 unless the table has no users, and a title or one row for each item. Titles rank highest.

    Where no header names the column of items, only the file's name can tell, as in movies.dat.
    """
    try:
        table = open_table(source, Reading("links"))
    except TruError:
        return 0
    if not table or len(table.header) < 2:
        return 0
    # Words above words show no header by themselves, so the first row may be one.
    top = table.header if table.headed else list(table.sample[0].values())
    is_named = bool(ranked("item", [source.path.stem]))
    labels = [label for label, name in zip(table.header, top, strict=True) if key(name) == key(item)]
    if is_named and not (key(table.header[0]) if table.headed else item):
        labels.append(table.header[0])
    if not labels or ranked("user", top):
        return 0
    is_row_each = len({str(row.get(labels[0])) for row in table.sample}) > len(table.sample) / 2
    has_titles = any({"title", "name"} & {*words(label)} for label in top)
    return 1 + is_named + 2 * has_titles if has_titles or is_row_each else 0


def with_catalogue_apart(found: Found, seen: Survey, reading: Reading) -> Any:
    """The catalogue that was named, or that a folder holds beside its histories. It leaves both lists.

    Such a folder is a data set. Its tables with other roles than the largest, as of tags, are skipped.
    """
    tables = {source: table for source, (table, kind) in seen.items() if table and kind == "histories"}
    others = [source for source in seen if source.in_folder and source not in tables]
    if not tables or not others or len(others) > _ENOUGH_TEXT // 2:
        return reading.items
    largest = named_roles(next(iter(tables.values())).header, of_histories=True)
    ranks = {source: _catalogue_rank(source, largest.get("target", "")) for source in others}
    if not any(ranks.values()) or sum(source.size for source in others if not ranks[source]) > 8 * sum(
        source.size for source in tables
    ):
        return reading.items
    best = max(others, key=ranks.__getitem__)
    alike = [
        s
        for s, table in tables.items()
        if not s.in_folder or named_roles(table.header, True).keys() == largest.keys()
    ]
    for source in [source for source in found.sources if source.in_folder and source not in alike]:
        seen.pop(source, None)
        found.sources.remove(source)
        if source is not best or reading.items is not None:
            found.skipped[source.name] = "unrelated file"
    return best.name if reading.items is None else reading.items


def _without_unrelated(found: Found, seen: Survey, asked: bool) -> Survey:
    """Beside other tables, skip those whose header names no links; and text, if links were `asked` for."""

    def is_related(table: Table | None, kind: str) -> bool:
        if table is None or kind == "text":
            return not asked
        return bool(table.format or not table.headed or named_ends(table.header))

    related = {source: held for source, held in seen.items() if not source.in_folder or is_related(*held)}
    if not any(table for table, _ in related.values()):
        return seen
    for source in (source for source in seen if source not in related):
        found.skip(source, Unusable(f"{source.name} names no links or users", "unrelated file"))
    return related


def choose_format(found: Found, seen: Survey, objects: list[Table], asked: str | None) -> str:
    """The tables of a folder are text like the rest, as long as its plain text outweighs them."""
    plain = sum(source.size for source, (table, _) in seen.items() if source.in_folder and not table)
    tables = sum(source.size for source, (_, kind) in seen.items() if kind != "text")
    if asked == "text" or (not asked and plain and plain >= tables):
        return "text"
    related = _without_unrelated(found, seen, bool(asked))
    held = {kind: source.name for source, (_, kind) in reversed(related.items())}
    held |= {format_of(table): table.name for table in objects}
    kinds = sorted({kind for both in held for kind in both.split(" or ")})
    if len(kinds) > 1 and not asked:
        which = " and ".join(f"{name} holds {kind}" for kind, name in held.items())
        apart = "compile them apart, or " * (len(held) > 1)
        raise TruError(f"{which}; {apart}choose {' or '.join(f'--format {kind}' for kind in kinds)}")
    return asked or next(iter(kinds), "text")
