"""`tru score`: the log-probability of each document, line or string."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tru_py.core.aliases import Array, PathLike
from tru_py.core.errors import TruError
from tru_py.core.model import Model
from tru_py.metrics.likelihood import log_probabilities
from tru_py.metrics.text import dtype_of, perplexity, text_model, window_size
from tru_py.reading.documents import Document, read_documents
from tru_py.reading.formats.strings import Text
from tru_py.reading.inputs import listed
from tru_py.reading.request import Reading
from tru_py.reference.forward import Forward
from tru_py.tokenizing.cuts import cut
from tru_py.tokenizing.tokenizer import tokenizer_for

ENDS = ("line", "document", "none")


@dataclass(frozen=True)
class TokenScore:
    text: str  # as the input has it; empty for the end token
    offset: int  # in characters, from the start of its document or line
    log_probability: float


@dataclass(frozen=True)
class TextScore:
    log_probability: float  # natural
    tokens: int  # that were scored: those of the text and of its end, and not the start token
    unknown: int  # of those tokens
    perplexity: float | None  # None without tokens
    file: str
    line: int
    text: str | None = None
    by_token: tuple[TokenScore, ...] | None = None


@dataclass(eq=False)
class _Read:
    """What is kept of a document while it is scored."""

    file: str
    line: int
    shards: list[tuple[str, Array]] | None


def _without_copying(model: Model) -> Model:
    """The retrieval heads write nothing, and nor do the neurons that scale what they bring."""
    if not (heads := [head for head in model.anatomy.heads if head.kind == "retrieval"]):
        raise TruError("--static leaves out a compiled model's copying heads, and this model has none")
    blocks = [replace(block, output=block.output.copy(), up=block.up.copy()) for block in model.blocks]
    for head in heads:
        blocks[head.block].output[:, head.index * model.head_size :][:, : model.head_size] = 0
    for run in model.anatomy.units:
        blocks[run.block].up[run.start : run.stop] *= run.kind not in ("damping", "limiter")
    return replace(model, blocks=tuple(blocks))


class Scorer:
    """A text model, loaded once to score many texts. The options are those of `tru score`."""

    def __init__(
        self,
        model: PathLike | Model,
        *,
        end: str = "line",
        window: int | None = None,
        precision: str = "f32",
        static: bool = False,
    ) -> None:
        if end not in ENDS:
            raise TruError(f"end must be one of {', '.join(ENDS)}, not {end!r}")
        self.model, self._end = text_model(model), end
        self._window = window_size(self.model, window)
        self._forward = Forward(_without_copying(self.model) if static else self.model, dtype_of(precision))
        self._tokenizer = tokenizer_for(self.model.vocabulary, whole_words=True)

    def score(self, text: str, *, tokens: bool = False) -> TextScore:
        """One string. `score_each` is faster on many."""
        return next(self.score_each([text], tokens=tokens))

    def score_each(self, texts: Iterable[str], *, tokens: bool = False) -> Iterator[TextScore]:
        """A score for each string, in order. It reads some thousand tokens ahead."""
        return self.score_inputs(Text(texts), tokens=tokens)

    def score_inputs(
        self,
        inputs: Any,
        *,
        lines: bool = False,
        tokens: bool = False,
        with_text: bool = False,
        encoding: str | None = None,
        text_field: str | None = None,
    ) -> Iterator[TextScore]:
        """A score for each document or line of what `compile` would read as text."""
        for run in read_documents(listed(inputs), Reading(encoding=encoding, text_field=text_field), lines):
            labelled = ((_Read(one.file, one.line, [] if tokens or with_text else None), one) for one in run)
            sequences = ((read, self._ids(document, read)) for read, document in labelled)
            for read, parts in log_probabilities(self._forward, sequences, self._window):
                yield self._summed(read, parts, tokens, with_text)

    def _summed(
        self, read: _Read, parts: Iterable[tuple[Array, Array]], tokens: bool, with_text: bool
    ) -> TextScore:
        total, count, unknown, each = 0.0, 0, 0, list[float]()
        for ids, found in parts:
            total, count = total + float(found.sum()), count + len(ids)
            unknown += int(np.count_nonzero(ids == self._tokenizer.unknown))
            each += found.tolist() if tokens else ()
        shards = read.shards or []
        return TextScore(
            total,
            count,
            unknown,
            perplexity(-total, count) if count else None,
            read.file,
            read.line,
            "".join(text for text, _ in shards).removesuffix("\n") if with_text else None,
            tuple(TokenScore(*placed, own) for placed, own in zip(self._placed(shards), each, strict=False))
            if tokens
            else None,
        )

    def _placed(self, shards: list[tuple[str, Array]]) -> Iterator[tuple[str, int]]:
        """Each token's text and offset, and then those of an end token."""
        offset = 0
        for text, ids in shards:
            yield from (
                (text[start:stop], offset + start) for start, stop in self._tokenizer.spans(text, ids)
            )
            offset += len(text)
        yield "", offset

    def _ended(self, chunks: Iterable[str]) -> Iterator[str]:
        last = ""
        for chunk in filter(None, chunks):
            yield last
            last = chunk
        yield last.removesuffix("\n") + "\n" * (self._end != "none")

    def _ids(self, document: Document, read: _Read) -> Iterator[Array]:
        for shard in cut(text.encode(errors="replace") for text in self._ended(document.chunks)):
            ids = self._tokenizer.encode(text := shard.decode())
            if read.shards is not None:
                read.shards.append((text, ids))
            yield ids
        if self._end == "document":
            yield np.array([self.model.vocabulary.end], np.int32)


def score(
    model: PathLike | Model,
    inputs: Any,
    *,
    lines: bool = False,
    end: str = "line",
    window: int | None = None,
    precision: str = "f32",
    static: bool = False,
    tokens: bool = False,
    with_text: bool = False,
    encoding: str | None = None,
    text_field: str | None = None,
) -> Iterator[TextScore]:
    """A score for each document or line of `inputs`: a path, a `Text`, a data frame, or a list of them."""
    scorer = Scorer(model, end=end, window=window, precision=precision, static=static)
    return scorer.score_inputs(
        inputs, lines=lines, tokens=tokens, with_text=with_text, encoding=encoding, text_field=text_field
    )
