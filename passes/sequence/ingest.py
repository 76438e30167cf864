"""Ingest: how often each token follows each state. This is the only pass that reads the whole corpus."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from tru_py.core.aliases import Array
from tru_py.core.corpus import Corpus
from tru_py.core.shards import map_shards
from tru_py.passes.common.contexts import Contexts
from tru_py.passes.sequence.selection import MAX_DEPTH
from tru_py.passes.sequence.stream import cut

SHARD = 1 << 22  # tokens
_LEAD = MAX_DEPTH + 1  # tokens before a shard, as many as any context holds


def count_shard(contexts: Contexts, runs: Sequence[Array]) -> csr_array:
    """(states, tokens) counts of all but the first _LEAD tokens of each run, under their longest states."""
    wide: Any = np.uint32 if len(contexts) * contexts.tokens < 2**32 else np.uint64  # narrow sorts faster
    cells = [contexts.match(run)[_LEAD - 1 : -1].astype(wide) * wide(contexts.tokens) for run in runs]
    following = np.concatenate([run[_LEAD:] for run in runs]).astype(wide)
    found, counts = np.unique(np.concatenate(cells) + following, return_counts=True)
    places = tuple(part.astype(np.int32) for part in np.divmod(found, wide(contexts.tokens)))
    return csr_array((counts, places), shape=(len(contexts), contexts.tokens))


def _shards(corpus: Corpus, spans: Sequence[slice], opening: int) -> Iterator[list[Array]]:
    lead = np.array([corpus.vocabulary.end] * (_LEAD - 1) + [opening], np.int32)
    runs: list[Array] = []
    for span in cut(spans, SHARD):
        if runs and sum(map(len, runs)) + span.stop - span.start > SHARD:
            yield runs
            runs = []
        ids = corpus.ids[max(span.start - _LEAD, 0) : span.stop]
        runs.append(np.concatenate([lead[min(span.start, _LEAD) :], ids]))
    if runs:
        yield runs


def count_followers(corpus: Corpus, spans: Sequence[slice], contexts: Contexts, opening: int) -> csr_array:
    """count_shard over the tokens in `spans`. Counts are whole numbers, so any spread gives the same sum."""
    nothing = csr_array((len(contexts), contexts.tokens), dtype=np.int64)
    return sum(map_shards(partial(count_shard, contexts), _shards(corpus, spans, opening)), nothing)


def pair_counts(followers: csr_array, contexts: Contexts) -> csr_array:
    """The same counts by the last token alone: (tokens, tokens)."""
    last = np.concatenate([spelling[:, 0] for spelling in contexts.spellings()])
    gather = csr_array((np.ones(len(last)), (last, np.arange(len(last)))), shape=followers.shape[::-1])
    return gather @ followers
