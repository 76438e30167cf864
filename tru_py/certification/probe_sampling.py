"""Sampling probes from an input."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tru_py.core.aliases import Array
from tru_py.core.corpus import Corpus
from tru_py.core.histories import Histories
from tru_py.core.input import Input
from tru_py.core.kinds import KINDS
from tru_py.core.links import Links

PROBES = 32
SAMPLE = 2_000_000  # tokens; at most this many distinct ones, so three of them fit an int64
_STRETCHES = 16
_SHARING = 4  # probes that end in the same token, while others remain
_LOGITS = 2**23  # a huge vocabulary gets fewer probes


@dataclass(frozen=True, eq=False)
class ProbeSample:
    phrases: Array  # (probes, length) token ids: a context, then its answer
    source: str
    directed: bool = True  # whether the input tells a pair of tokens from its reverse


def _stretches(ids: Array) -> Array:
    """The whole stream as one row, or even stretches of a long one."""
    if len(ids) <= SAMPLE:
        return np.asarray(ids, np.int64)[None]
    length = SAMPLE // _STRETCHES
    starts = np.linspace(0, len(ids) - length, _STRETCHES).astype(np.int64)
    return np.stack([ids[start : start + length] for start in starts]).astype(np.int64)


def _runs(*sorted_columns: Array) -> tuple[Array, Array]:
    """Where each run of equal rows starts, and its length."""
    differs = np.logical_or.reduce([column[1:] != column[:-1] for column in sorted_columns])
    starts = np.flatnonzero(np.append(True, differs))
    return starts, np.diff(starts, append=len(sorted_columns[0]))


def resolved_triples(stretches: Array, breaks: list[int]) -> Array:
    """Triples (a, b, c) where b has several followers and "a b" has only c. The most frequent come first."""
    present = np.bincount(stretches.ravel()) > 0
    tokens, size = np.flatnonzero(present), np.count_nonzero(present)
    ids = (np.cumsum(present) - 1)[stretches]
    cells, counts = np.unique((ids[:, 1:-1] * size + ids[:, :-2]) * size + ids[:, 2:], return_counts=True)
    last, first, answer = (tokens[part] for part in np.unravel_index(cells, (size, size, size)))
    starts, lengths = _runs(last)
    ambiguous = np.repeat(np.minimum.reduceat(answer, starts) < np.maximum.reduceat(answer, starts), lengths)
    followers = _runs(last, first)[1]
    triples = np.column_stack([first, last, answer])
    kept = ambiguous & np.repeat(followers == 1, followers) & ~np.isin(triples, breaks).any(axis=1)
    leading = triples[kept][np.argsort(-counts[kept], kind="stable")[: 64 * PROBES]]
    earlier = np.tril(leading[:, 1] == leading[:, 1, None], -1).sum(axis=1)
    return leading[np.argsort(earlier >= _SHARING, kind="stable")]


def _commonest(pairs: Array) -> Array:
    distinct, counts = np.unique(pairs[:: -(-len(pairs) // 65_536)], axis=0, return_counts=True)
    return distinct[np.argsort(-counts, kind="stable")]


def corpus_probes(corpus: Corpus) -> ProbeSample:
    stretches = _stretches(corpus.ids)
    where = "the input" if len(corpus.ids) <= SAMPLE else f"a sample of {SAMPLE:,} tokens of the input"
    breaks = [*corpus.line_breaks, corpus.vocabulary.end]
    if stretches.size >= 3 and len(triples := resolved_triples(stretches, breaks)):
        return ProbeSample(triples, f"positions in {where} that one token leaves ambiguous and two resolve")
    pairs = sliding_window_view(np.append(stretches[0], corpus.vocabulary.end), 2)
    return ProbeSample(
        _commonest(pairs), f"the commonest pairs in {where}, where no position needs two tokens"
    )


def history_probes(histories: Histories) -> ProbeSample:
    """Phrases of the input would be pieces of a user's history, which the file must not hold."""
    popular = np.argsort(-histories.uses, kind="stable")[: np.count_nonzero(histories.uses)]
    phrases = sliding_window_view(np.resize(popular, min(len(popular), PROBES) + 2), 3)
    return ProbeSample(phrases, "the most popular items, in threes by rank")


def link_probes(links: Links) -> ProbeSample:
    x, y = np.random.default_rng(0).random((2, len(links.vocabulary)))  # undirected if xᵀAy = yᵀAx
    gaps = links.weights * (x[links.sources] * y[links.targets] - y[links.sources] * x[links.targets])
    directed = bool(abs(gaps.sum()) > 1e-13 * np.abs(gaps).sum())
    return ProbeSample(
        _commonest(np.column_stack([links.sources, links.targets])), "links of the input", directed
    )


def sample_probes(read: Input) -> ProbeSample:
    sample = KINDS[read.format].probes(read.data)
    return replace(
        sample, phrases=sample.phrases[: int(np.clip(_LOGITS // len(read.data.vocabulary), 4, PROBES))]
    )
