"""The documents or lines of an input, in their order and a few megabytes at a time."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

from tru_py.reading.formats.fields import record_text, text_records
from tru_py.reading.formats.opening import object_tables, require_field, text_table
from tru_py.reading.formats.table import Table
from tru_py.reading.request import Reading
from tru_py.reading.sources.paths import codec, expand
from tru_py.reading.sources.source import Source, StandardInput
from tru_py.tokenizing.base import END_MARK

_MARK = re.compile(f"({re.escape(END_MARK)}\n?)")


@dataclass(frozen=True)
class Document:
    file: str
    line: int  # where it starts; of a table without lines, the row
    chunks: Iterable[str]  # to be read before the next document is asked for
    is_record: bool = False  # whose own lines are not the file's


def _lines_of(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n")


def _lines(source: Source) -> Iterator[Iterable[Document]]:
    first = 1
    for lines in map(_lines_of, source.whole_lines()):
        yield (Document(source.name, number, [line]) for number, line in enumerate(lines, first))
        first += len(lines)


def _between_marks(source: Source) -> Iterator[tuple[tuple[int, int], str]]:
    """Each piece of text, after its document's number and first line. Blank documents are left out."""
    number, first, line, blank, begun = 0, 1, 1, "", False
    for block in source.whole_lines():
        for index, part in enumerate(_MARK.split(block)):
            line += part.count("\n")
            if index % 2:
                number, first, blank, begun = number + 1, line, "", False
            elif begun or part.strip():
                yield (number, first), blank + part
                blank, begun = "", True
            else:
                blank += part


def _documents(source: Source) -> Iterator[Document]:
    for (_, line), parts in groupby(_between_marks(source), itemgetter(0)):
        yield Document(source.name, line, map(itemgetter(1), parts))


def _records(table: Table, named: str | None, lines: bool) -> Iterator[Document]:
    for line, record, fields in text_records(table, named):
        text = record_text(record, fields)
        yield from (
            Document(table.name, line, [part], True) for part in (_lines_of(text) if lines else [text])
        )


def read_documents(inputs: list[Any], reading: Reading, lines: bool) -> Iterator[Iterable[Document]]:
    """Runs of documents, or of `lines`. Reading on within a run never waits for a pipe."""
    for given in inputs:
        if lines and reading.text_field is None and isinstance(given, str) and given == "-":
            yield from _lines(StandardInput("standard input", Path("-"), codec(reading.encoding)))
            continue
        found = expand([given], reading)
        opened = found.each(lambda source: (source, text_table(source, reading)))
        tables = object_tables(found, reading)
        require_field([*tables, *(table for _, table in opened if table)], reading)
        for source, table in opened:
            if table:
                yield _records(table, reading.text_field, lines)
            else:
                yield from _lines(source) if lines else [_documents(source)]
        yield from (_records(table, reading.text_field, lines) for table in tables)
