"""Ingest for ct0: the graph A of summed link weights, divided by its largest entry."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import csr_array, diags_array

from tru_py.core.aliases import Array
from tru_py.core.corpus import Corpus
from tru_py.core.shards import map_shards
from tru_py.core.threads import pieces
from tru_py.passes.common.sparse import among

_SHARD = 1 << 22  # tokens


@dataclass(frozen=True, eq=False)
class Graph:
    """The tokens that lie on a link, renumbered as nodes."""

    tokens: Array  # (nodes,) the token id of each node
    adjacency: csr_array  # A: (nodes, nodes), sources in rows

    def sample(self, count: int = 512) -> Array:
        """Links at even steps of cumulative weight, so in proportion to it: (count, 2) token ids."""
        running = np.cumsum(self.adjacency.data)
        cells = np.searchsorted(running, (np.arange(count) + 0.5) / count * running[-1])
        sources = np.searchsorted(self.adjacency.indptr, cells, "right") - 1
        return self.tokens[np.column_stack([sources, self.adjacency.indices[cells]])]

    def figures(self) -> dict[str, Any]:
        return {"nodes": len(self.tokens), "links": self.adjacency.nnz}


def count_pairs(ids: Array, tokens: int) -> csr_array:
    """How often each token follows each other one in a run of ids: (tokens, tokens)."""
    cells, counts = np.unique(ids[:-1].astype(np.int64) * tokens + ids[1:], return_counts=True)
    return csr_array((counts.astype(np.float64), np.divmod(cells, tokens)), shape=(tokens, tokens))


def adjacent_pairs(corpus: Corpus) -> csr_array:
    """count_pairs over a whole corpus, a shard at a time."""
    tokens = len(corpus.vocabulary)
    shards = (np.array(corpus.ids[at.start : at.stop + 1]) for at in pieces(len(corpus.ids), _SHARD))
    return sum(map_shards(partial(count_pairs, tokens=tokens), shards), csr_array((tokens, tokens)))


def within_lines(pairs: csr_array, corpus: Corpus) -> csr_array:
    """The pairs that hold neither a line break nor the end token."""
    words = np.ones(pairs.shape[0])
    words[[*corpus.line_breaks, corpus.vocabulary.end]] = 0
    return csr_array(diags_array(words) @ pairs @ diags_array(words))


def ingest(weights: csr_array) -> Graph:
    """The graph of a (tokens, tokens) matrix of summed weights."""
    scaled = weights.copy()
    scaled.data /= scaled.data.max(initial=0) or 1
    scaled.eliminate_zeros()
    scaled.sort_indices()
    linked = np.diff(scaled.indptr) > 0
    linked[scaled.indices] = True
    return Graph(np.flatnonzero(linked), among(scaled, linked, linked))
