"""How often each token follows each state. This is the only pass that reads the whole corpus."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from tru_py.core.aliases import Array
from tru_py.core.corpus import Corpus
from tru_py.core.shards import map_shards
from tru_py.passes.common.contexts import Contexts
from tru_py.passes.text.counting.stream import REPEAT_SHARE, cut, repeats

SHARD = 1 << 22  # tokens
_LEAD = 8  # tokens before a shard, more than any context holds


def _rows(contexts: Contexts, thinned: bool, run: Array) -> Array:
    """The row that counts each token after the first _LEAD."""
    rows = contexts.match(run)[:-1]
    if thinned:
        skipped = repeats(run)[1:] & (np.arange(len(rows)) % round(1 / REPEAT_SHARE) > 0)
        rows = np.where(skipped, len(contexts) + run[:-1], rows)
    return rows[_LEAD - 1 :]


def _shape(contexts: Contexts, thinned: bool) -> tuple[int, int]:
    return len(contexts) + thinned * contexts.tokens, contexts.tokens


def count_shard(contexts: Contexts, thinned: bool, runs: Sequence[Array]) -> csr_array:
    shape = _shape(contexts, thinned)
    wide: Any = np.uint32 if shape[0] * shape[1] < 2**32 else np.uint64  # narrow sorts faster
    cells = [_rows(contexts, thinned, run).astype(wide) * wide(contexts.tokens) for run in runs]
    following = np.concatenate([run[_LEAD:] for run in runs]).astype(wide)
    found, counts = np.unique(np.concatenate(cells) + following, return_counts=True)
    places = tuple(part.astype(np.int32) for part in np.divmod(found, wide(contexts.tokens)))
    return csr_array((counts, places), shape=shape)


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


def count_followers(
    corpus: Corpus, spans: Sequence[slice], contexts: Contexts, opening: int, thinned: bool = False
) -> csr_array:
    """(states, tokens) counts under the longest states. They are whole, so any spread gives the same sum.

    If `thinned`, most repeats of a recent trigram are set aside in further rows, one for each last token.
    """
    nothing = csr_array(_shape(contexts, thinned), dtype=np.int64)
    return sum(map_shards(partial(count_shard, contexts, thinned), _shards(corpus, spans, opening)), nothing)


def pair_counts(followers: csr_array, contexts: Contexts) -> csr_array:
    """All the counts by the last token alone: (tokens, tokens)."""
    lasts = [*(spelling[:, 0] for spelling in contexts.spellings()), np.arange(contexts.tokens)]
    last = np.concatenate(lasts)[: followers.shape[0]]
    gather = csr_array((np.ones(len(last)), (last, np.arange(len(last)))), shape=followers.shape[::-1])
    return gather @ followers
