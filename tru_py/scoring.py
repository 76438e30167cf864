"""`tru score`: the log-probability of each document, line or string."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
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
class TextScore:
    log_probability: float  # natural
    tokens: int  # that were scored: those of the text and of its end, and not the start token
    unknown: int  # of those tokens
    perplexity: float | None  # None without tokens
    file: str
    line: int


class Scorer:
    """A text model, loaded once to score many texts. The options are those of `tru score`."""

    def __init__(
        self, model: PathLike | Model, *, end: str = "line", window: int | None = None, precision: str = "f32"
    ) -> None:
        if end not in ENDS:
            raise TruError(f"end must be one of {', '.join(ENDS)}, not {end!r}")
        self.model, self._end = text_model(model), end
        self._window = window_size(self.model, window)
        self._forward = Forward(self.model, dtype_of(precision))
        self._tokenizer = tokenizer_for(self.model.vocabulary)

    def score(self, text: str) -> TextScore:
        """One string. `score_each` is faster on many."""
        return next(self.score_each([text]))

    def score_each(self, texts: Iterable[str]) -> Iterator[TextScore]:
        """A score for each string, in order. It reads some thousand tokens ahead."""
        return self.score_inputs(Text(texts))

    def score_inputs(
        self, inputs: Any, *, lines: bool = False, encoding: str | None = None, text_field: str | None = None
    ) -> Iterator[TextScore]:
        """A score for each document or line of what `compile` would read as text."""
        for run in read_documents(listed(inputs), Reading(encoding=encoding, text_field=text_field), lines):
            sequences = (((document.file, document.line), self._ids(document)) for document in run)
            found = log_probabilities(self._forward, sequences, self._window, self._tokenizer.unknown)
            for (file, line), total, tokens, unknown in found:
                yield TextScore(
                    total, tokens, unknown, perplexity(-total, tokens) if tokens else None, file, line
                )

    def _ended(self, chunks: Iterable[str]) -> Iterator[str]:
        last = ""
        for chunk in filter(None, chunks):
            yield last
            last = chunk
        yield last.removesuffix("\n") + "\n" * (self._end != "none")

    def _ids(self, document: Document) -> Iterator[Array]:
        for shard in cut(text.encode(errors="replace") for text in self._ended(document.chunks)):
            yield self._tokenizer.encode(shard.decode())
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
    encoding: str | None = None,
    text_field: str | None = None,
) -> Iterator[TextScore]:
    """A score for each document or line of `inputs`: a path, a `Text`, a data frame, or a list of them."""
    scorer = Scorer(model, end=end, window=window, precision=precision)
    return scorer.score_inputs(inputs, lines=lines, encoding=encoding, text_field=text_field)
