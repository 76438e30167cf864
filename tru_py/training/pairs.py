"""Prompt and answer records, for training on the answers alone."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from tru_py.core.errors import TruError
from tru_py.reading.records import RECORD_SUFFIXES, record_text, records, text_fields
from tru_py.reading.request import Reading
from tru_py.reading.sources import Found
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


def _pair(place: str, record: dict[str, Any], named: str | None) -> Pair:
    """The answer is the last field, or the last message of a chat."""
    fields = text_fields(record, named) or ()
    if len(fields) == 1 and isinstance(chat := record[fields[0]], list) and len(chat) > 1:
        record, fields = {"prompt": chat[:-1], "answer": chat[-1:]}, ("prompt", "answer")
    if len(fields) < 2:
        has = ", ".join(list(record)[:20]) or "none"
        raise TruError(
            f"{place}: --sft needs a prompt and an answer; name them like --text-field q,a (it has {has})"
        )
    return Pair(record_text(place, record, fields[:-1]), record_text(place, record, fields[-1:]).rstrip())


def _pairs(found: Found, reading: Reading) -> Iterator[Pair]:
    for source in found.sources:
        if not source.in_folder or source.suffix in (*RECORD_SUFFIXES, ".json"):
            for place, record in records(source.name, source.chunks(reading.encoding)):
                yield _pair(place, record, reading.text_field)


def read_pairs(found: Found, reading: Reading) -> list[Pair]:
    """The records of JSON Lines files or JSON arrays, in an order that their content decides."""
    if not (pairs := sorted(_pairs(found, reading))):
        raise TruError("--sft needs JSON records with a prompt and an answer, and the input holds none")
    return pairs
