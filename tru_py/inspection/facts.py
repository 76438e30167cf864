"""Evidence from the data for a candidate: what a graph holds, or what followed its phrases in a text."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.shards import map_shards
from tru_py.core.wording import plural
from tru_py.inspection.explanation import Evidence, Explanation
from tru_py.inspection.prompts import Prompt
from tru_py.reading.request import Reading
from tru_py.suggesting.reasons import link_evidence
from tru_py.tokenizing.cuts import cut
from tru_py.tokenizing.tokenizer import Tokenizer

CITED = 3  # places for each phrase, the first ones


def link_facts(prompt: Prompt, token: int) -> list[Evidence]:
    kind, target = prompt.tokenizer.vocabulary.kind, prompt.node(token)
    if not (prompt.graph and prompt.walk and target) or kind == "histories":
        return []
    reasons = link_evidence(prompt.graph, list(prompt.walk), target, kind == "walks")
    texts = [reason.text for reason in reasons] or ["no shared neighbour, reverse link or recent contact"]
    return [Evidence("data", text) for text in texts]


@dataclass
class _Tally:
    uses: int = 0
    followed: int = 0  # by the candidate
    places: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Shard:
    file: str
    line: int  # where its document starts
    is_record: bool
    opens: bool  # its document
    text: bytes


def _shards(source: Any) -> Iterator[_Shard]:
    from tru_py.reading.documents import read_documents
    from tru_py.reading.inputs import listed

    for document in (one for run in read_documents(listed(source), Reading(), lines=False) for one in run):
        for at, text in enumerate(cut(chunk.encode(errors="replace") for chunk in document.chunks)):
            yield _Shard(document.file, document.line, document.is_record, not at, text)


def _encoded(tokenizer: Tokenizer, shard: _Shard) -> tuple[_Shard, Array]:
    return shard, tokenizer.encode(shard.text.decode())


def _tallies(source: Any, tokenizer: Tokenizer, phrase: Array, token: int) -> list[_Tally]:
    """For each ending of the phrase, the shortest first."""
    breaks = np.array([tokenizer.piece(own).count(b"\n") for own in range(len(tokenizer.vocabulary))])
    tallies, before, line = [_Tally() for _ in phrase], np.full(len(phrase), -1), 0
    for shard, ids in map_shards(partial(_encoded, tokenizer), _shards(source)):
        before, line = (np.full(len(phrase), -1), shard.line) if shard.opens else (before, line)
        lines = line + np.append(0, np.cumsum(breaks[ids])) * (not shard.is_record)
        stream, follows = np.append(before, ids), np.arange(len(ids))
        for back, tally in enumerate(tallies, 1):
            follows = follows[stream[len(phrase) + follows - back] == phrase[-back]]
            hits = follows[ids[follows] == token]
            tally.uses, tally.followed = tally.uses + len(follows), tally.followed + len(hits)
            tally.places += [f"{shard.file}:{lines[at]}" for at in hits[: CITED - len(tally.places)]]
        before, line = stream[-len(phrase) :], lines[-1]
    return tallies


def source_facts(source: Any, prompt: Prompt, found: Explanation) -> list[Evidence]:
    """For the last token, and for each longer phrase up to the longest that the model can remember."""
    longest, candidate = (
        max([1, *(part.remembered for part in found.parts)]),
        found.candidates[found.explained],
    )
    if not len(phrase := prompt.ids[prompt.tokenizer.vocabulary.adds_start :][-longest:]):
        return []
    facts = []
    for length, tally in enumerate(_tallies(source, prompt.tokenizer, phrase, candidate.token), 1):
        counts = f"{plural(tally.uses, 'time')}, {tally.followed:,} of them before {candidate.text!r}"
        text = f"{prompt.quoted(-length, None)} {f'comes {counts}' if tally.uses else 'never comes'}"
        facts.append(Evidence("data", text, places=tuple(dict.fromkeys(tally.places))))
        if not tally.uses:
            break
    return facts
