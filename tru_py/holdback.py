"""The one split of an input into a held-back part and the rest. It depends on the content alone."""

import hashlib
from dataclasses import replace

import numpy as np

from tru_py.aliases import Array
from tru_py.corpus import Corpus
from tru_py.graph import Links

MAX_HELD_TOKENS = 32_768
RUN = 512  # tokens; held-back runs are long enough to show what the recent context predicts


def _generator(*content: Array) -> np.random.Generator:
    digest = hashlib.sha256(b"".join(part.astype("<i8").tobytes() for part in content))
    return np.random.default_rng(int.from_bytes(digest.digest()[:8]))


def held_runs(corpus: Corpus) -> list[slice]:
    """The held-back runs of a stream: a twentieth of it, up to MAX_HELD_TOKENS, spread evenly.

    Runs come in up to eight stretches, so that little of a held-back document stays in the rest.
    """
    total = len(corpus.ids)
    held = min(total // 20, MAX_HELD_TOKENS)
    if held < 2:
        return []
    stretches = int(np.clip(held // (2 * RUN), 1, 8))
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


def split_links(links: Links) -> tuple[Links, Links]:
    """The rest of the links and a held-back tenth: the newest, or a draw seeded by the links themselves."""
    order = np.arange(len(links))
    if not links.timed:
        order = _generator(links.sources, links.targets).permutation(order)
    held = order >= len(links) - len(links) // 10
    return links.select(~held), links.select(held)
