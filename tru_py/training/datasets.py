"""What a run trains on and what it validates on."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tru_py.core.aliases import PathLike
from tru_py.core.corpus import Corpus
from tru_py.core.errors import TruError
from tru_py.core.histories import Histories
from tru_py.core.holdback import held_runs, split_corpus
from tru_py.core.input import Input
from tru_py.core.links import Links
from tru_py.core.vocabulary import Vocabulary
from tru_py.reading.inputs import read_input
from tru_py.reading.request import Reading
from tru_py.reading.sources.paths import expand
from tru_py.reading.text import read_text
from tru_py.tokenizing.tokenizer import tokenizer_for
from tru_py.training.batches import UNSCORED, Batch, Examples, Split, Windows, validation_batches
from tru_py.training.pairs import Pair, read_pairs

NOTED_UNKNOWN = 0.01  # of the tokens
_TOO_LITTLE = "the input is too short to hold a part back for validation; give --valid"


@dataclass(frozen=True)
class DataRequest:
    """Where the data is, and how to read it."""

    inputs: list[Any]
    valid: PathLike | None
    reading: Reading
    output: PathLike
    context: int
    vocabulary: Vocabulary | None  # the start's


@dataclass(frozen=True, eq=False)
class Dataset:
    read: Input
    corpus: Corpus  # the text that training sees
    train: Split
    valid: list[Batch]
    valid_digest: str | None  # None where the held-back part validates
    valid_pairs: tuple[Pair, ...] = ()

    @property
    def seen(self) -> tuple[str, ...]:
        """The inputs that training sees whole."""
        return () if self.valid_digest is None else (self.read.digest,)

    def unknown_notes(self) -> list[str]:
        """The unknown token is easy to predict, so many of them make a perplexity look good."""
        unknown, targets = tokenizer_for(self.corpus.vocabulary).unknown, [b.targets for b in self.valid]
        scored = np.concatenate([own[own != UNSCORED] for own in targets])
        shares = {"training": np.mean(self.corpus.ids == unknown), "validation": np.mean(scored == unknown)}
        if max(shares.values()) < NOTED_UNKNOWN:
            return []
        counted = " and ".join(f"{share:.0%} of the {part} words" for part, share in shares.items())
        return [f"unknown to the vocabulary: {counted}; they all score as one token, which lowers perplexity"]


def _stream(read: Input) -> Corpus:
    if isinstance(read.data, Links):
        raise TruError("training needs text, walks or histories, and this input is a table of links")
    return read.data.corpus() if isinstance(read.data, Histories) else read.data


def _apart(read: Input, valid: Input) -> str:
    if valid.digest == read.digest:
        raise TruError("--valid holds the training text; validate on text that training does not see")
    return valid.digest


def text_dataset(request: DataRequest) -> Dataset:
    read = read_input(request.inputs, request.reading, request.output, request.vocabulary)
    corpus, digest = _stream(read), None
    if request.valid is None:
        corpus, held = split_corpus(corpus)
    else:
        reading = replace(request.reading, format=read.format)
        valid = read_input([request.valid], reading, request.output, corpus.vocabulary)
        held, digest = _stream(valid), _apart(read, valid)
    if len(held.ids) < 2:
        raise TruError(_TOO_LITTLE)
    batches = validation_batches(Windows(held, request.context))
    return Dataset(read, corpus, Windows(corpus, request.context), batches, digest)


def _held_back(pairs: list[Pair], corpus: Corpus) -> tuple[list[Pair], list[Pair], Corpus]:
    """The rest of the records, those in the held-back part of their stream, and the stream without those."""
    held = np.zeros(len(corpus.ids))
    for run in held_runs(corpus):
        held[run] = 1
    ends = np.flatnonzero(corpus.ids == corpus.vocabulary.end)
    starts = np.concatenate([[0], ends[:-1] + 1])
    shares = np.add.reduceat(held, starts) / (ends + 1 - starts)
    chosen = (shares == shares.max()) & (shares > 0)  # whole records, unless the part is too short for one
    documents = {
        corpus.ids[start:end].tobytes() for start, end in zip(starts[chosen], ends[chosen], strict=True)
    }
    tokenizer = tokenizer_for(corpus.vocabulary, whole_words=True)
    sides: tuple[list[Pair], list[Pair]] = [], []
    for pair in pairs:
        document = tokenizer.encode(f"{pair.prompt}\n{pair.answer}\n").astype(corpus.ids.dtype)
        sides[document.tobytes() in documents].append(pair)
    if not all(sides):
        raise TruError(_TOO_LITTLE)
    return *sides, replace(corpus, ids=corpus.ids[~np.repeat(chosen, ends + 1 - starts)])


def _fitting(
    pairs: list[Pair], vocabulary: Vocabulary, context: int, role: str
) -> tuple[list[Pair], Examples]:
    """The records that have an answer and fit in the context."""
    tokenizer = tokenizer_for(vocabulary, whole_words=True)
    examples = ((pair, pair.example(tokenizer)) for pair in pairs if pair.answer)
    if not (kept := [(pair, example) for pair, example in examples if len(example.ids) <= context + 1]):
        raise TruError(f"no {role} record has an answer and fits in {context} tokens")
    return [pair for pair, _ in kept], Examples([example for _, example in kept])


def pair_dataset(request: DataRequest) -> Dataset:
    found = expand(request.inputs, request.reading, request.output)
    pairs = read_pairs(found, request.reading)
    read = read_text(found, request.reading, request.vocabulary)
    corpus, digest = _stream(read), None
    if request.valid is None:
        pairs, held, corpus = _held_back(pairs, corpus)
    else:
        found = expand([request.valid], request.reading, request.output)
        held = read_pairs(found, request.reading)
        digest = _apart(read, read_text(found, request.reading, corpus.vocabulary))
    _, split = _fitting(pairs, corpus.vocabulary, request.context, "training")
    valid_pairs, valid = _fitting(held, corpus.vocabulary, request.context, "validation")
    if left_out := len(pairs) + len(held) - len(split) - len(valid):
        note = f"left out {left_out:,} records with no answer or more than {request.context} tokens"
        read = replace(read, notes=(*read.notes, note))
    return Dataset(read, corpus, split, validation_batches(valid), digest, tuple(valid_pairs))
