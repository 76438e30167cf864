"""Tables of JSON records: one a line, in an array, or inside one object."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

from tru_py.core.errors import TruError
from tru_py.reading.formats.table import JSON, SAMPLE, Batch, Record, Table
from tru_py.reading.sources.source import MAX_RECORD, Source, Unusable

JSON_LINES = (".jsonl", ".ndjson")
_WRAPPERS = ("links", "edges", "data", "records", "rows", "results", "items")
_BATCH = 4096
_GAP = re.compile(r"[\s,\ufeff]*")  # files that were joined keep their BOMs
_OPENING = re.compile(r"\s*(\[\s*)?(?=\{)")
_decode = json.JSONDecoder(parse_constant=lambda name: None if name == "NaN" else float(name)).raw_decode


def opens_with_record(head: str) -> bool:
    """Whether a text starts with an array of objects, or with an object that has a line to itself."""
    with suppress(ValueError, RecursionError):
        if opening := _OPENING.match(head):
            stop = _decode(head, opening.end())[1]
            return bool(opening[1]) or head[:stop].strip() == head.lstrip().partition("\n")[0].strip()
    return False


def _values(source: Source) -> Iterator[tuple[int, Any]]:
    """Each value after its line. The brackets of an array at the top are passed over, so that it streams."""
    chunks, text, at, line, in_array = source.chunks(), "", 0, 1, False
    while True:
        start = _GAP.match(text, at).end()  # type: ignore[union-attr]
        line, at = line + text.count("\n", at, start), start
        if text.startswith("]" if in_array else "[", at):
            at, in_array = at + 1, not in_array
            continue
        try:
            value, stop = _decode(text, at)
        except json.JSONDecodeError as error:
            if len(text) - at <= MAX_RECORD and (more := next(chunks, None)) is not None:
                text, at = text[at:] + more, 0
                continue
            if at == len(text) and not in_array:
                return
            line += text[at : error.pos].rstrip().count("\n")
            limit = f", or a record of more than {MAX_RECORD:,} characters" * (len(text) - at > MAX_RECORD)
            raise TruError(f"{source.name}, line {line}: not valid JSON ({error.msg}){limit}") from error
        except (RecursionError, ValueError) as error:
            raise TruError(
                f"{source.name}, line {line}: the JSON is nested too deeply or too large"
            ) from error
        if not isinstance(value, dict | str):
            raise TruError(f"{source.name}, line {line}: a record must be a JSON object")
        yield line, value if isinstance(value, dict) else {"text": value}
        line, at = line + text.count("\n", at, stop), stop


def _batches(source: Source) -> Iterator[Batch]:
    values = _values(source)
    while batch := list(islice(values, _BATCH)):
        yield [line for line, _ in batch], [record for _, record in batch]


def _inner_records(whole: Record) -> list[Record]:
    """Those of a file that is one object, as pandas, networkx and web services write them."""
    if all(isinstance(column, dict) and all(map(str.isdigit, column)) for column in whole.values()):
        rows = dict.fromkeys(row for column in whole.values() for row in column)
        return [{field: column.get(row) for field, column in whole.items()} for row in rows]
    lists = (whole[key] for key in _WRAPPERS if isinstance(whole.get(key), list) and "text" not in whole)
    return next((rows for rows in lists if all(isinstance(row, dict) for row in rows)), [])


def json_table(source: Source) -> Table:
    sample: list[Record] = []
    try:
        sample.extend(record for _, record in islice(_values(source), SAMPLE))
    except TruError as error:  # a later fault of JSON Lines is reported if the records are read
        if not sample or source.suffix not in JSON_LINES:
            raise Unusable(str(error), "malformed JSON file") from error
    table = Table(source.name, JSON, sample, lambda: _batches(source))
    if len(sample) == 1 and source.suffix not in JSON_LINES and (rows := _inner_records(sample[0])):
        if isinstance(sample[0].get("nodes"), list) and all(
            row.keys() >= {"source", "target"} for row in rows
        ):
            from tru_py.reading.formats.graphs import node_link_table

            return node_link_table(sample[0], rows, source.name)
        batches = [(range(1, len(rows) + 1), rows)]
        table = replace(table, sample=rows[:SAMPLE], batches=lambda: batches, place="row")
        return replace(table, undirected=sample[0].get("directed") is False)
    return table
