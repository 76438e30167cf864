"""Reading the documents of text files into a spool."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from tru_py.core.errors import TruError
from tru_py.core.wording import plural
from tru_py.reading.folders import Skipped
from tru_py.reading.records import (
    RECORD_SUFFIXES,
    first_record,
    record_text,
    records,
    text_fields,
    usual_fields,
)
from tru_py.reading.request import Reading
from tru_py.reading.sources import Found, NotText, Source, skipped_notes
from tru_py.tokenizing.spool import Spool


def _next_fields(place: str, record: dict[str, Any], earlier: tuple[str, ...]) -> tuple[str, ...]:
    """Records may mix the usual fields. A field that was only a guess must hold for the whole file."""
    usual = usual_fields(record)
    if usual and not usual_fields(dict.fromkeys(earlier)):
        raise TruError(
            f"{place}: the text is in {' and '.join(usual)}, but earlier records have only {earlier[0]}; "
            "choose with --text-field"
        )
    return usual or earlier


def _record_documents(
    source: Source, chunks: Iterable[str], named: str | None, used: set[str], skipped: Counter[str]
) -> Iterator[Iterable[str]]:
    fields: tuple[str, ...] = ()
    for place, record in records(source.name, chunks):
        fields = text_fields(record, named) if named or not fields else _next_fields(place, record, fields)
        if not fields:
            lacks = "no usual text field" if named is None else f"no field {named!r}"
            has = ", ".join(list(record)[:20]) or "none"
            raise TruError(f"{place}: the record has {lacks}; choose with --text-field (it has {has})")
        used.add(" and ".join(fields))
        text = record_text(place, record, fields)
        skipped["empty record"] += not text.strip()
        yield [text]


def _documents(
    source: Source, reading: Reading, used: set[str], skipped: Counter[str]
) -> Iterable[Iterable[str]]:
    """A file's records, or else the file as one document."""
    rest = source.chunks(reading.encoding)
    head = next(rest)
    chunks = chain([head], rest)
    if source.suffix not in RECORD_SUFFIXES:
        record = first_record(head)
        # A folder's JSON that is not a corpus, such as a settings file, is text like any other.
        if record is None or (source.in_folder and not text_fields(record, reading.text_field)):
            return [chunks]
    return _record_documents(source, chunks, reading.text_field, used, skipped)


def read_documents(found: Found, reading: Reading, spool: Spool) -> tuple[str, ...]:
    """Fill the spool, and return notes on how the files were read and what was skipped."""
    encodings: Counter[str] = Counter()
    blank: Counter[str] = Counter()
    skipped, used = list(found.skipped), set[str]()
    for source in found.sources:
        try:
            if spool.add(_documents(source, reading, used, blank)):
                encodings[source.encoding] += 1
            else:
                skipped.append(Skipped(source.name, "empty file"))
        except NotText:
            if not source.in_folder:
                raise
            skipped.append(Skipped(source.name, "binary file"))
    left_out = skipped_notes(skipped) + [f"skipped {plural(n, kind)}" for kind, n in blank.items() if n]
    if not spool.size and len(found.sources) == 1 and not found.sources[0].in_folder:
        raise TruError(f"{found.sources[0].name} is empty: it holds no text")
    if not spool.size:
        raise TruError("the input holds no text" + (f" ({'; '.join(left_out)})" if left_out else ""))
    if reading.text_field is not None and not used:
        raise TruError(f"no input holds JSON records with the field {reading.text_field!r}")
    notes = [", ".join(f"{plural(count, 'file')} in {name}" for name, count in encodings.most_common())]
    notes += [f"JSON records, with the text in {'; '.join(sorted(used))}"] if used else []
    return (*notes, *left_out)
