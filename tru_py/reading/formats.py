"""Telling text, links and walks apart."""

from typing import Any

from tru_py.core.errors import TruError
from tru_py.reading.headers import named_columns
from tru_py.reading.layout import Layout, first_lines, holds_numeric_links, holds_walks, layout
from tru_py.reading.records import RECORD_SUFFIXES, first_record
from tru_py.reading.request import Reading
from tru_py.reading.sources import NotText, Source

GRAPHS = (".graphml", ".gexf")
PARQUET = (".parquet", ".pq")
_TABLES = (".csv", ".tsv", ".tab", ".edges", ".edgelist", ".el")
_SPREADSHEETS = (".xlsx", ".xls", ".ods", ".numbers")


def container_of(source: Source, encoding: str | None) -> str:
    """ "parquet", "graphml", "gexf", "records" or "rows", from the first bytes."""
    with source.open() as file:
        if file.read(4) == b"PAR1" or source.suffix in PARQUET:
            return "parquet"
    if source.suffix in GRAPHS:
        return source.suffix[1:]
    if source.suffix in _SPREADSHEETS:
        raise NotText(f"{source.name} is a spreadsheet; save its sheet of links as CSV")
    head = "\n".join(first_lines(source, encoding)).lstrip()
    opening = head[:2000]
    for kind in ("graphml", "gexf"):
        if opening.startswith(("<?xml", f"<{kind}")) and f"<{kind}" in opening:
            return kind
    return "records" if source.suffix in RECORD_SUFFIXES or first_record(head) else "rows"


def _links_as_records(lines: list[str]) -> bool:
    """Judged on several records, so that a first one which lacks a field is reported as malformed."""
    found = filter(None, map(first_record, ["\n".join(lines), *lines[:20]]))
    fields = list({field: None for record in found for field in record})
    return "text" not in fields and bool(named_columns(fields))


def _has_sentences(found: Layout) -> bool:
    return any(cell.count(" ") > 4 for _, cells in found.rows for cell in cells)


def _format_of(source: Source, encoding: str | None) -> str:
    container = container_of(source, encoding)
    if container not in ("rows", "records"):
        return "links"
    lines = first_lines(source, encoding)
    if container == "records":
        return "links" if _links_as_records(lines) else "text"
    if source.suffix == ".walks":
        return "walks"
    found = layout(lines)
    top = found.header or next((cells for _, cells in found.rows), [])
    if "text" in map(str.lower, top) and not named_columns(top) and _has_sentences(found):
        return "text"
    if source.suffix in _TABLES:
        return "walks" if holds_walks(found) else "links"
    # A pipe has no name to go by, so a header of the usual names is enough there.
    headed = not source.suffix and found.separator != " " and named_columns(found.header or [])
    return "links" if headed or holds_numeric_links(found) else "text"


def detect_format(sources: list[Any], reading: Reading) -> str:
    """ "text", "links" or "walks", for files (each a Source) or objects such as a networkx graph.

    A folder that holds any text is text, so that a stray table among notes does not change its kind.
    """
    if reading.format:
        return reading.format
    if reading.tokenizer or reading.text_field:
        return "text"
    if reading.columns or not all(isinstance(source, Source) for source in sources):
        return "links"
    found: dict[str, Source] = {}
    for source in sources:
        try:
            found.setdefault(_format_of(source, reading.encoding), source)
        except NotText:
            if not source.in_folder:
                raise
        if "text" in found and source.in_folder:
            return "text"
    if len(found) > 1:
        kinds = " and ".join(f"{source.name} holds {kind}" for kind, source in found.items())
        raise TruError(f"{kinds}; compile them apart, or choose with --format")
    return next(iter(found), "text")
