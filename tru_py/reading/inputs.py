"""Reading any input as what it is: text, links, walks or histories."""

from dataclasses import replace
from typing import Any

from tru_py.core.aliases import PathLike
from tru_py.core.errors import TruError
from tru_py.core.input import Input
from tru_py.core.kinds import KINDS
from tru_py.core.options import FORMATS
from tru_py.core.vocabulary import Vocabulary
from tru_py.reading.columns.requests import implied_format
from tru_py.reading.formats.opening import object_tables, open_table
from tru_py.reading.request import Reading
from tru_py.reading.sources.paths import expand
from tru_py.reading.telling import choose_format, linked_notes, survey, with_catalogue_apart


def listed(inputs: Any) -> list[Any]:
    """One input or several, as a list."""
    return list(inputs) if isinstance(inputs, list | tuple) else [inputs]


def _asked_format(reading: Reading, vocabulary: Vocabulary | None) -> str | None:
    if reading.format not in (None, *FORMATS):
        raise TruError(f"format must be one of {', '.join(FORMATS)}, not {reading.format!r}")
    if vocabulary is not None and not vocabulary.is_of_nodes:
        return "text"
    if reading.format or reading.tokenizer or reading.text_field:
        return reading.format or "text"
    if vocabulary is not None and vocabulary.kind == "histories":
        return "histories"
    return implied_format(reading.columns)


def read_input(
    sources: list[Any],
    reading: Reading,
    output: PathLike | None = None,
    vocabulary: Vocabulary | None = None,
    of_nodes: bool = False,
) -> Input:
    """`output` is never read as part of a folder. With `vocabulary`, the data is mapped to its tokens.

    With `of_nodes`, lines of words are walks. With a graph's vocabulary, users and items are one graph too.
    """
    asked, found = _asked_format(reading, vocabulary), expand(sources, reading, output)
    seen, objects = survey(found, replace(reading, format=asked)), object_tables(found, reading)
    if vocabulary is None and asked in (None, "histories"):
        reading = replace(reading, items=with_catalogue_apart(found, seen, reading))
    if notes := linked_notes(found, seen) if asked == "links" else []:
        from tru_py.reading.formats.notes import notes_table

        objects.append(notes_table(notes))
    kind = "links" if notes else choose_format(found, seen, objects, asked)
    if vocabulary is not None and vocabulary.kind in ("links", "walks"):
        kind = {"text": "walks", "histories": "links"}.get(kind, kind)
    kind = "walks" if of_nodes and kind == "text" else kind
    if reading.items is not None and kind in ("text", "walks"):
        raise TruError(f"--items is for users and items, or for links, and this input is {kind}")
    if kind == "text":
        return KINDS[kind].read(found, reading, vocabulary)
    if any(table.format == "text" for table in objects):
        raise TruError(f"strings are read as text; give {kind} as a file or a data frame")
    if reading.tokenizer:
        raise TruError(f"--tokenizer is for text; with --format {kind} each node is a token")
    opened = {source: table for source, (table, held) in seen.items() if held == kind and not asked}
    forced = replace(reading, format=kind)
    tables = [] if notes else found.each(lambda source: opened.get(source) or open_table(source, forced))
    return found.accounted(KINDS[kind].read([*filter(None, tables), *objects], reading, vocabulary))
