"""The text of JSON records: JSON Lines, or one JSON array."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

from tru_py.core.errors import TruError

RECORD_SUFFIXES = (".jsonl", ".ndjson")
MAX_RECORD = 1 << 28  # characters in a line of JSON Lines, or in a whole array

# Fields that hold a document, in order of preference. Those of a group are joined by line breaks.
TEXT_FIELDS = (
    ("text",),
    ("question", "answer"),
    ("prompt", "completion"),
    ("prompt", "response"),
    ("prompt", "answer"),
    ("instruction", "input", "output"),
    ("instruction", "output"),
    ("instruction", "response"),
    ("content",),
    ("body",),
    ("messages",),
)
_ARRAY = re.compile(r"\s*\[\s*(?=\{)")
_OBJECT = re.compile(r"\s*(?=\{)")


def first_record(head: str) -> dict[str, Any] | None:
    """The record that opens a text, if it is an array's first or has a line to itself."""
    if (opening := _ARRAY.match(head) or _OBJECT.match(head)) is None:
        return None
    try:
        record, stop = json.JSONDecoder().raw_decode(head, opening.end())
    except (ValueError, RecursionError):
        return None
    alone = "\n" not in head[opening.end() : stop] and not head[stop:].partition("\n")[0].strip()
    return record if alone or "[" in opening[0] else None


@lru_cache(maxsize=256)
def _first_group(present: tuple[str, ...], groups: tuple[tuple[str, ...], ...]) -> tuple[str, ...]:
    spelled = {field.strip().casefold(): field for field in present}
    for group in groups:
        wanted = [field.strip().casefold() for field in group]
        if all(field in spelled for field in wanted):
            return tuple(spelled[field] for field in wanted)
    return ()


def usual_fields(record: dict[str, Any]) -> tuple[str, ...]:
    return _first_group(tuple(record), TEXT_FIELDS)


def text_fields(record: dict[str, Any], named: str | None) -> tuple[str, ...]:
    """The fields that `named` lists, or else the usual ones, or else a record's only text, or none."""
    if named is not None:
        return _first_group(tuple(record), ((named,), tuple(named.split(","))))
    texts = tuple(field for field, value in record.items() if isinstance(value, str))
    return usual_fields(record) or (texts if len(texts) == 1 else ())


def _lines(name: str, chunks: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Numbered lines, where an array counts as one."""
    number, rest, is_array = 0, "", None
    for chunk in chunks:
        is_array = bool(_ARRAY.match(chunk)) if is_array is None else is_array
        *lines, rest = [rest + chunk] if is_array else (rest + chunk).split("\n")
        yield from enumerate(lines, number + 1)
        number += len(lines)
        if len(rest) > MAX_RECORD:
            raise TruError(f"{name}, line {number + 1}: a JSON value may have {MAX_RECORD:,} characters")
    yield number + 1, rest


def records(name: str, chunks: Iterable[str]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each record, after its place for messages. Blank lines are passed over."""
    for number, line in _lines(name, chunks):
        if not line or line.isspace():
            continue
        try:
            value = json.loads(line.removeprefix("\ufeff"))  # files that were joined keep their BOMs
        except json.JSONDecodeError as error:
            raise TruError(
                f"{name}, line {number + error.lineno - 1}: not valid JSON: {error.msg}"
            ) from error
        except (RecursionError, ValueError) as error:
            raise TruError(f"{name}, line {number}: the JSON is nested too deeply or too large") from error
        for index, record in enumerate(value if isinstance(value, list) else [value], 1):
            place = f"{name}, " + (f"record {index}" if isinstance(value, list) else f"line {number}")
            if not isinstance(record, dict):
                raise TruError(f"{place}: a record must be a JSON object")
            yield place, record


def record_text(place: str, record: dict[str, Any], fields: tuple[str, ...]) -> str:
    """A record's document. A list gives a line for each string or chat message in it, and null nothing."""
    parts = []
    for field in fields:
        if field not in record:
            raise TruError(f"{place}: the record has no field {field!r}")
        for item in record[field] if isinstance(record[field], list) else [record[field]]:
            part = item.get("content", item) if isinstance(item, dict) else item
            if isinstance(part, dict | list):
                raise TruError(f"{place}: the field {field!r} does not hold text")
            parts += [] if part in (None, "") else [str(part)]
    return "\n".join(parts).replace("\r\n", "\n").replace("\r", "\n").replace("\0", "\ufffd")
