"""The one split of an input into a held-back part and the rest. It depends on the content alone."""

import hashlib
from dataclasses import replace

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.corpus import Corpus
from tru_py.core.links import Links

HELD_ONE_IN, MAX_HELD_TOKENS = 20, 32_768
RUN = 512  # tokens; held-back runs are long enough to show what the recent context predicts


def _generator(*content: Array) -> np.random.Generator:
    digest = hashlib.sha256(b"".join(part.astype("<i8").tobytes() for part in content))
    return np.random.default_rng(int.from_bytes(digest.digest()[:8]))


def held_runs(corpus: Corpus, most_stretches: int = 8) -> list[slice]:
    """The held-back runs of a stream: a twentieth of it, up to MAX_HELD_TOKENS, spread evenly.

    Runs come in a few stretches, so that little of a held-back document stays in the rest.
    """
    total = len(corpus.ids)
    held = min(total // HELD_ONE_IN, MAX_HELD_TOKENS)
    if held < 2:
        return []
    stretches = int(np.clip(held // (2 * RUN), 1, most_stretches))
    runs = []
    for index in range(stretches):
        stop = total * (2 * index + 1) // (2 * stretches) + held // stretches // 2
        start = stop - held // stretches
        runs += [slice(at, min(at + RUN, stop)) for at in range(start, stop, RUN)]
    return runs


def split_corpus(corpus: Corpus) -> tuple[Corpus, Corpus]:
    """The rest of a corpus and its held-back part, each as one stream in memory."""
    held = np.zeros(len(corpus.ids), bool)
    for run in held_runs(corpus):
        held[run] = True
    return replace(corpus, ids=corpus.ids[~held]), replace(corpus, ids=corpus.ids[held])


def _edges(links: Links) -> Array:
    """A number for each link. In an undirected graph an edge's two links share one, or each would give the
    other away."""
    sources, targets = links.sources.astype(np.int64), links.targets.astype(np.int64)
    there, back = sources << 32 | targets, targets << 32 | sources
    if sources.sum() == targets.sum() and np.array_equal(np.sort(there), np.sort(back)):
        return np.unique(np.minimum(there, back), return_inverse=True)[1]
    return np.arange(len(links))


def split_links(links: Links) -> tuple[Links, Links]:
    """The rest of the links and a held-back tenth: the newest, or a draw seeded by the links themselves."""
    units = np.arange(len(links)) if links.timed else _edges(links)
    order = np.arange(units.max(initial=-1) + 1)
    if not links.timed:
        order = _generator(links.sources, links.targets).permutation(order)
    held = (order >= len(order) - len(order) // 10)[units]
    return links.select(~held), links.select(held)
