"""Greedy answers to prompts, scored for their format and for being right."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from tru_py.core.aliases import Array, PathLike
from tru_py.core.model import Model
from tru_py.core.threads import evenly
from tru_py.reading.request import Reading
from tru_py.reading.sources.paths import expand
from tru_py.reference.forward import Forward
from tru_py.reference.sampling import Sampling, sample_tokens
from tru_py.storage.llama import load
from tru_py.tokenizing.tokenizer import tokenizer_for
from tru_py.training.pairs import Pair, read_pairs

_FINAL_NUMBER = re.compile(r"####\s*(-?\d[\d,]*(?:\.\d+)?)\s*\Z")


@dataclass(frozen=True)
class Answers:
    records: int
    format: str  # what a compliant answer ends with
    compliance: float
    accuracy: float
    commonest_answer: float  # the accuracy of always giving the records' commonest answer


def continued(forward: Forward, prompt: Array, limit: int, sampling: Sampling) -> list[int]:
    """Up to `limit` tokens, of which only the last may be the end token."""
    tokens = []
    for token in islice(sample_tokens(forward, prompt.tolist(), sampling, seed=0), max(limit, 0)):
        tokens.append(token)
        if token == forward.model.vocabulary.end:
            break
    return tokens


def _final(text: str, numeric: bool) -> str | float | None:
    """What an answer is compared by: its last number, or else its words."""
    if not numeric:
        return " ".join(text.split())
    found = _FINAL_NUMBER.search(text)
    return found and float(found[1].replace(",", ""))


def grade(replies: Sequence[str | None], answers: Sequence[str]) -> Answers:
    """A reply is None where it never gave the end token. The format is that of the true answers."""
    numeric = sum(bool(_FINAL_NUMBER.search(answer)) for answer in answers) > len(answers) / 2
    given = [None if reply is None else _final(reply, numeric) for reply in replies]
    wanted = [_final(answer, numeric) for answer in answers]
    return Answers(
        records=len(answers),
        format="`#### number` and the end token" if numeric else "the end token",
        compliance=sum(final is not None for final in given) / len(answers),
        accuracy=sum(a is not None and a == b for a, b in zip(given, wanted, strict=True)) / len(answers),
        commonest_answer=Counter(wanted).most_common(1)[0][1] / len(answers),
    )


def answer_pairs(model: Model, pairs: Sequence[Pair], limit: int | None = None) -> Answers:
    """Grade the model on the records, or on `limit` of them spread evenly."""
    pairs = [pairs[index] for index in evenly(len(pairs), limit or len(pairs))]
    forward, tokenizer = Forward(model, np.float32), tokenizer_for(model.vocabulary)
    prompts, greedy = (tokenizer.prompt(pair.prompt) for pair in pairs), Sampling(temperature=0)
    replies = (continued(forward, ids, model.context_length + 1 - len(ids), greedy) for ids in prompts)
    ended = [tokenizer.decode(ids) if ids[-1:] == [model.vocabulary.end] else None for ids in replies]
    return grade(ended, [pair.answer for pair in pairs])


def score_answers(
    model: PathLike,
    records: PathLike,
    *,
    limit: int | None = None,
    encoding: str | None = None,
    text_field: str | None = None,
) -> Answers:
    """Format compliance and exact-answer accuracy of a model's greedy answers to some records."""
    reading = Reading(encoding=encoding, text_field=text_field)
    pairs = read_pairs(expand([records], reading), reading)
    return answer_pairs(load(model), pairs, limit)
