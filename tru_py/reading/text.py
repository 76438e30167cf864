"""From text files and records to a corpus."""

import tempfile
from collections.abc import Iterator

from tru_py.core.errors import TruError
from tru_py.core.input import Input
from tru_py.core.progress import stage
from tru_py.core.vocabulary import Vocabulary
from tru_py.core.wording import first_few, plural
from tru_py.reading.formats.fields import record_text, text_records
from tru_py.reading.formats.opening import object_tables, require_field, text_table
from tru_py.reading.formats.table import Table, notes_of
from tru_py.reading.request import Reading
from tru_py.reading.sources.paths import Found
from tru_py.reading.sources.source import Source, Unusable
from tru_py.tokenizing import encoding
from tru_py.tokenizing.borrowing import borrowed_vocabulary
from tru_py.tokenizing.duplicates import first_occurrences
from tru_py.tokenizing.spool import Spool


def _documents(table: Table, named: str | None) -> Iterator[list[str]]:
    used: dict[str, None] = {}
    for _, record, fields in text_records(table, named):
        text = record_text(record, fields)
        used |= dict.fromkeys(fields)
        table.left_out["empty record"] += not text.strip()
        yield [text]
    unused = [field for field in table.header if field not in used]
    table.notes.insert(0, f"{table.kind}, with the text in {first_few(list(used), 8)}")
    table.notes.extend([f"unused: {first_few(unused, 8)}"] * bool(unused))


def _add_file(source: Source, reading: Reading, spool: Spool) -> Table | None:
    table = text_table(source, reading)
    if not spool.add(_documents(table, reading.text_field) if table else [source.chunks()]):
        raise Unusable(f"{source.name} is empty: it holds no text", "empty file")
    return table


def _fill(spool: Spool, found: Found, reading: Reading) -> list[str]:
    """Return notes on the records that were read."""
    tables = [table for table in found.each(lambda source: _add_file(source, reading, spool)) if table]
    for table in object_tables(found, reading):
        spool.add(_documents(table, reading.text_field))
        tables.append(table)
    if not spool.size:
        raise TruError(f"the input holds no text ({'; '.join(found.skipped_notes()) or 'it is empty'})")
    require_field(tables, reading)
    return notes_of(tables)


def _without_duplicates(spool: Spool) -> list[str]:
    """Tables would learn a repeat by heart, and held-back text that they had seen would flatter them."""
    before, spans = spool.size, first_occurrences(spool.blocks())
    spool.keep(spans)
    passages = plural(len(spans) - (spans[-1, 1] == before), "repeated passage")
    return [f"counted once: {passages}, {1 - spool.size / before:.1%} of the text"] * (spool.size < before)


def read_text(found: Found, reading: Reading, vocabulary: Vocabulary | None = None) -> Input:
    """The corpus in the tokens of `vocabulary`, or else of the tokenizer asked for."""
    name = reading.tokenizer or "bpe"
    if vocabulary is None and name not in ("bpe", "word"):
        vocabulary = borrowed_vocabulary(name)
    try:
        with tempfile.SpooledTemporaryFile(encoding.IN_MEMORY) as file:
            spool = Spool(file)
            with stage("read"):
                notes, size = _fill(spool, found, reading), spool.size - spool.closings
                notes += _without_duplicates(spool) if reading.distinct else []
            corpus, documents = encoding.encode_spool(spool, name, vocabulary, reading.whole_words)
    except OSError as error:
        folder = tempfile.gettempdir()
        raise TruError(f"cannot write a scratch file in {folder}: {error.strerror}; set TMPDIR") from error
    counts = {"documents": documents, "bytes": size, "tokens": len(corpus.ids)}
    return found.accounted(Input("text", corpus, spool.digest(), counts, tuple(notes)))
