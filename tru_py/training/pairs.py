"""Prompt and answer records, for training on the answers alone."""

from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from tru_py.core.errors import TruError
from tru_py.core.wording import first_few
from tru_py.reading.formats.fields import record_text, text_records
from tru_py.reading.formats.opening import object_tables, open_table
from tru_py.reading.formats.table import Record, Table
from tru_py.reading.request import Reading
from tru_py.reading.sources.paths import Found
from tru_py.reading.sources.source import Source, Unusable
from tru_py.reading.telling import survey
from tru_py.tokenizing.base import Tokenizer
from tru_py.training.batches import Example


@dataclass(frozen=True, order=True)
class Pair:
    prompt: str
    answer: str

    def example(self, tokenizer: Tokenizer) -> Example:
        """The line break belongs to the answer, so a prompt is answered as it is typed."""
        prompt, answer = tokenizer.prompt(self.prompt), tokenizer.encode("\n" + self.answer)
        return Example(np.concatenate([prompt, answer, [tokenizer.vocabulary.end]]), len(prompt))


def _pair(place: str, record: Record, fields: tuple[str, ...]) -> Pair:
    """The answer is the last field, or the last message of a chat."""
    if len(fields) == 1 and isinstance(chat := record.get(fields[0]), list) and len(chat) > 1:
        record, fields = {"prompt": chat[:-1], "answer": chat[-1:]}, ("prompt", "answer")
    if len(fields) < 2 or fields[-1].partition(".")[0] not in record:
        has = first_few(list(record), 20) or "none"
        raise TruError(
            f"{place}: --sft needs a prompt and an answer; name them like --text-field q,a (it has {has})"
        )
    return Pair(record_text(record, fields[:-1]), record_text(record, fields[-1:]).rstrip())


def read_pairs(found: Found, reading: Reading) -> list[Pair]:
    """The records of tables, in an order that their content decides."""

    def pairs_of(table: Table) -> list[Pair]:
        records = text_records(table, reading.text_field)
        return [_pair(f"{table.name}, {table.place} {line}", row, fields) for line, row, fields in records]

    def pairs_in(source: Source) -> list[Pair]:
        if (table := open_table(source, replace(reading, format="text"))) is None:
            raise Unusable(f"{source.name}, line 1: --sft needs records, not plain text", "plain text file")
        return pairs_of(table)

    survey(found, reading)
    of_files = found.each(pairs_in)
    if not (pairs := sorted(chain(*of_files, *map(pairs_of, object_tables(found, reading))))):
        raise TruError("--sft needs records with a prompt and an answer, and the input holds none")
    return pairs
