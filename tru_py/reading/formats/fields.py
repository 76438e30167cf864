"""Which fields of a record hold its text."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from tru_py.core.errors import TruError
from tru_py.core.wording import first_few
from tru_py.reading.formats.chats import texts_below, word_count
from tru_py.reading.formats.table import Record, Table
from tru_py.reading.sources.paths import SMALL_PART
from tru_py.reading.sources.source import Unusable

# Fields that hold a document, in order of preference. Of several, the last is the answer to the others.
_USUAL = """text question,answer prompt,completion prompt,response prompt,answer
    instruction,output instruction,response content body messages conversations
    question,response problem,solution input,output"""
_CONTEXTS = ("input", "context", "passage")
_OF_TEXT = re.compile(r"(?i)(.*text|content|body|review|sentence|comment|tweet|message|question|prompt)s?\d?")
_FULL_STOP = re.compile(r"[.!?…。！？।؟]['\"’”»」)]*\s*$")
_LONGEST_NAME = 20  # words, on average; titles of papers and products stay below it


def mean_words(texts: Sequence[str]) -> float:
    return sum(map(word_count, texts)) / max(len(texts), 1)


def are_sentences(texts: Sequence[str]) -> bool:
    return mean_words(texts) >= 4 and sum(bool(_FULL_STOP.search(t[-20:])) for t in texts) > len(texts) / 2


def names_text(field: str) -> bool:
    return bool(_OF_TEXT.fullmatch(field))


def is_prose(texts: Sequence[str], field: str = "") -> bool:
    """Whether cells are sentences or passages, as opposed to names. A field such as `text` needs less."""
    return are_sentences(texts) or mean_words(texts) >= (2 if names_text(field) else _LONGEST_NAME)


def cells(sample: list[Record], field: str) -> list[str]:
    return [text for record in sample if field in record for text in texts_below(record, field)]


def record_text(record: Record, fields: Sequence[str]) -> str:
    parts: list[str] = []
    for field in fields:
        value = None if "sender_name" in record else record.get(field)
        parts += [value] if value and isinstance(value, str) else texts_below(record, field)
    return "\n".join(parts).replace("\r\n", "\n").replace("\r", "\n").replace("\0", "\ufffd")


def prose_fields(table: Table) -> list[str]:
    return [field for field in table.header if is_prose(cells(table.sample, field), field)]


@lru_cache(maxsize=256)
def usual_fields(present: tuple[str, ...]) -> tuple[str, ...]:
    spelled = {field.strip().casefold(): field for field in present}
    for *asking, answer in (group.split(",") for group in _USUAL.split()):
        if {*asking, answer} <= spelled.keys():
            asking += [name for name in _CONTEXTS if asking and name in spelled and name not in asking]
            return tuple(spelled[name] for name in (*asking, answer))
    return ()


def _named_fields(table: Table, named: str) -> tuple[str, ...]:
    spelled = {field.strip().casefold(): field for field in table.header}
    names = [name.strip().casefold() for name in ([named] if named in table.header else named.split(","))]
    there = all(name in spelled or any(record_text(row, [name]) for row in table.sample) for name in names)
    return tuple(spelled.get(name, name) for name in names) if there else ()


def size_of(table: Table, fields: Sequence[str]) -> int:
    """Characters in the sample. Text that every record repeats, such as a system prompt, counts once."""
    return sum(map(len, {text for field in fields for text in cells(table.sample, field)}))


def _only_string(table: Table) -> tuple[str, ...]:
    """A record's only string is its text, unless it is an id beside other values."""
    strings = tuple({field: None for row in table.sample for field in row if isinstance(row[field], str)})
    if len(strings) != 1 or table.separator:
        return ()
    return strings if len(table.header) == 1 or mean_words(cells(table.sample, strings[0])) >= 2 else ()


def text_fields(table: Table, named: str | None) -> tuple[str, ...]:
    """The fields that `named` lists, or else the usual ones, or else all that hold prose, if any."""
    if named is not None:
        return _named_fields(table, named)
    usual = usual_fields(tuple(table.header))
    others = tuple(field for field in prose_fields(table) if field not in usual)
    if not usual:
        return others or _only_string(table)
    if len(usual) > 1 and size_of(table, usual) < size_of(table, others):
        return (*usual[:-1], *others, usual[-1])
    if size_of(table, usual) < SMALL_PART * size_of(table, others):
        advice = f"choose --text-field {usual[0]} or --text-field {','.join(others)}"
        raise TruError(f"most of the text of {table.name} is not in {usual[0]}; {advice}")
    return usual


def text_records(table: Table, named: str | None) -> Iterator[tuple[int, Record, tuple[str, ...]]]:
    """Each record, between its line and its fields of text. Records may mix the usual fields."""
    if not (fields := text_fields(table, named)) and table.sample:
        lacks = "no usual text field" if named is None else f"no field {named!r}"
        advice = f"choose with --columns or --text-field (it has {first_few(table.header, 20) or 'none'})"
        raise Unusable(f"{table.name} has {lacks}; {advice}", "textless table")
    for line, record in table.records():
        own = fields if named or record.keys() >= {*fields} else usual_fields(tuple(record)) or fields
        if not named and record.keys().isdisjoint(own) and is_prose([record_text(record, list(record))]):
            raise TruError(f"{table.name}, {table.place} {line}: the record has no field {own[0]!r}")
        yield line, record, own
