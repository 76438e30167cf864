"""Generated graphs, and links as plain values."""

import numpy as np

from tru_py.core.vocabulary import FIRST_WORD
from tru_py.reading.inputs import read_input
from tru_py.reading.request import Reading
from tru_py.tokenizing.words import node_names


def messages(count=4000, people=200, seed=0):
    """Pairs in order of time: people write within their circle, repeat themselves, and answer."""
    rng = np.random.default_rng(seed)
    circles = rng.integers(people // 20, size=people)
    pairs = [(0, 1)]
    while len(pairs) < count:
        source, target = pairs[-1 - min(int(rng.exponential(150)), len(pairs) - 1)]
        draw = rng.random()
        if draw < 0.25:
            source, target = target, source
        elif draw > 0.5:
            source = int(rng.integers(people))
            target = int(rng.choice(np.flatnonzero(circles == circles[source])))
        if source != target:
            pairs.append((source, target))
    return pairs


def write_messages(path, **shape):
    rows = (f"p{source},p{target},{time}\n" for time, (source, target) in enumerate(messages(**shape)))
    path.write_text("source,target,time\n" + "".join(rows))
    return path


def read(source, **options):
    return read_input([source], Reading(**options))


def triples(read):
    """(source, target, weight) for each link, in the order that they were read."""
    links, names = read.data, [None] * FIRST_WORD + node_names(read.data.vocabulary)
    return [
        (names[s], names[t], w) for s, t, w in zip(links.sources, links.targets, links.weights, strict=True)
    ]
