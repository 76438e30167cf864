"""Perplexity, bits per byte and top-1 accuracy of a model on text, beside count models."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from tru_py.core.aliases import Array, PathLike
from tru_py.core.compiled import Score
from tru_py.core.corpus import Corpus
from tru_py.core.errors import TruError
from tru_py.core.model import Model
from tru_py.core.progress import stage
from tru_py.core.threads import each, pieces, serial_blas
from tru_py.core.vocabulary import Vocabulary
from tru_py.reference.forward import Forward
from tru_py.storage.llama import load
from tru_py.tokenizing.tokenizer import tokenizer_for

WINDOW = 512
MEASURES = ("perplexity", "bits_per_byte", "top1")

# From the token before each target, and the targets: their log-probabilities, and whether each came first.
Bigram = Callable[[Array, Array], Array]


@dataclass(frozen=True)
class TextEvaluation:
    tokens: int  # that were scored
    bytes: int  # that they stand for
    unknown: int  # of those tokens
    positions: str  # "llama-perplexity" or "all"
    window: int
    scores: tuple[Score, ...]  # one for each of MEASURES


@dataclass(frozen=True)
class Window:
    """Positions start to stop of the stream are read, and those from `first` on are scored."""

    start: int
    first: int
    stop: int


def text_model(model: PathLike | Model) -> Model:
    loaded = model if isinstance(model, Model) else load(model)
    if loaded.vocabulary.is_of_nodes:
        raise TruError("this is a model of a graph; score it with `tru certify --data`")
    return loaded


def dtype_of(precision: str) -> Any:
    if precision not in ("f64", "f32"):
        raise TruError(f"precision must be f64 or f32, not {precision!r}")
    return np.float64 if precision == "f64" else np.float32


def window_size(model: Model, asked: int | None) -> int:
    size = min(WINDOW, model.context_length) if asked is None else asked
    if not 4 <= size <= model.context_length:
        raise TruError(f"the window must be from 4 to the model's context, {model.context_length:,} tokens")
    return size


def windows(length: int, size: int, every_token: bool) -> Iterator[Window]:
    """llama-perplexity's: the later half of each whole window, less a token. Or windows that overlap."""
    if not every_token:
        yield from (Window(at, at + size // 2 + 1, at + size) for at in range(0, length - size + 1, size))
        return
    yield Window(0, 1, min(size, length))
    for first in range(size, length, size // 2):
        yield Window(first + size // 2 - size, first, min(first + size // 2, length))


def window_ids(vocabulary: Vocabulary, ids: Array) -> Array:
    """As in llama-perplexity, the start token takes a window's first place if prompts get one."""
    return vocabulary.opened(ids[None, vocabulary.adds_start :])[0]


def target_scores(forward: Forward, residual: Array, targets: Array) -> Array:
    """(2, targets): the log-probability of each after its residual, and its share of first place."""
    found = []
    for piece in pieces(len(targets), max(1, 2**22 // len(forward.model.vocabulary))):
        logits = forward.read_out(residual[piece])
        logits -= logits.max(axis=1, keepdims=True)
        own = logits[np.arange(len(logits)), targets[piece]]
        top = (own == 0) / np.count_nonzero(logits == 0, axis=1)
        found.append([own - np.log(np.exp(logits, out=logits).sum(axis=1)), top])
    return np.concatenate(found, axis=1, dtype=float)


def _by_model(forward: Forward, stream: Array, window: Window) -> Array:
    ids = window_ids(forward.model.vocabulary, stream[window.start : window.stop])
    residual = forward.residual(ids[:-1], first=window.first - window.start - 1)
    return target_scores(forward, residual, stream[window.first : window.stop])


def _by_unigram(targets: Array) -> Array:
    """The best that a model without context can do: the scored tokens' own frequencies."""
    counts = np.bincount(targets)
    return np.stack([np.log(counts[targets] / len(targets)), targets == counts.argmax()])


def perplexity(nats: float, tokens: int) -> float:
    if nats / tokens > 700:
        raise TruError("the perplexity is too large to be finite")
    return math.exp(nats / tokens)


def _measures(found: Array, size: int) -> tuple[float, float, float]:
    nats = -float(found[0].sum())
    return perplexity(nats, found.shape[1]), nats / math.log(2) / max(size, 1), float(found[1].mean())


def score_text(
    model: Model,
    corpus: Corpus,
    bigram: Bigram | None = None,
    window: int | None = None,
    every_token: bool = False,
    dtype: Any = np.float64,
) -> TextEvaluation:
    """Score a corpus in the model's tokens. One that fills no window is scored at every token."""
    vocabulary, window = model.vocabulary, window_size(model, window)
    stream = np.insert(corpus.ids, 0, vocabulary.start) if vocabulary.adds_start else np.array(corpus.ids)
    # llama-perplexity drops a file's last line break, and knows of no end token after it.
    judged = len(stream) - 2
    every_token = every_token or judged < window
    spans = list(windows(len(stream) if every_token else judged, window, every_token))
    at = np.concatenate([np.arange(span.first, span.stop) for span in spans])
    targets, forward = stream[at], Forward(model, dtype)
    with stage(f"score {len(at):,} tokens"), serial_blas():
        own = np.concatenate(each(lambda span: _by_model(forward, stream, span), spans), axis=1)
    outcomes = {"unigram": _by_unigram(targets)}
    if bigram is not None:
        previous = np.where(stream[at - 1] == vocabulary.start, vocabulary.end, stream[at - 1])
        outcomes["bigram"] = bigram(previous, targets)
    tokenizer = tokenizer_for(vocabulary)
    size = sum(
        len(tokenizer.piece(t)) * int(n) for t, n in zip(*np.unique(targets, return_counts=True), strict=True)
    )
    baselines = {name: _measures(found, size) for name, found in outcomes.items()}
    data = f"{len(at):,} tokens of the given text"
    scores = tuple(
        Score(measure, value, {name: values[index] for name, values in baselines.items()}, data)
        for index, (measure, value) in enumerate(zip(MEASURES, _measures(own, size), strict=True))
    )
    unknown = int(np.count_nonzero(targets == tokenizer.unknown))
    return TextEvaluation(
        len(at), size, unknown, "all" if every_token else "llama-perplexity", window, scores
    )


def rescore_text(model: Model, corpus: Corpus) -> tuple[Score, ...]:
    return score_text(model, corpus).scores
