"""The codes through which the output head reads sparse rows: a row is stored as Σ weight · code."""

import numpy as np
from scipy.fft import dct
from scipy.sparse import csr_array

from tru_py.core.aliases import Array
from tru_py.core.threads import evenly, pieces, product
from tru_py.passes.sequence.spine import Factors
from tru_py.tokenizing.words import FIRST_WORD

FILL = 0.9  # of a basis, by the mean cluster
ROUNDS, MAX_CLUSTERS = 12, 256  # of k-means


def _unit(rows: Array) -> Array:
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + np.float32(1e-12))


def _clusters(vectors: Array, count: int) -> Array:
    """Spherical k-means: the cluster of each unit row."""
    centres, rows = vectors[evenly(len(vectors), count)], np.arange(len(vectors))
    for _ in range(ROUNDS):
        nearest = product(vectors, centres.T).argmax(axis=1)
        members = csr_array((np.ones(len(rows), np.float32), (nearest, rows)), shape=(count, len(rows)))
        centres = _unit(members @ vectors)
    return nearest


def item_codes(topics: Factors, uses: Array, width: int) -> Array:
    """(tokens, width) of unit length: the identity where it fits, else an orthonormal basis for each cluster.

    Items of one topic compete for a place in a list, and add no noise to each other's scores. Between
    clusters the noise is |row|/√width. A truncated SVD of that width ranks worse: it drops rare items whole.
    """
    items = FIRST_WORD + np.argsort(-uses[FIRST_WORD:], kind="stable")
    if len(items) <= width:
        return np.eye(len(uses), width, -FIRST_WORD, np.float32)
    vectors = _unit(_unit(topics.states[items]) + _unit(topics.outputs[items]))
    count = min(int(np.ceil(len(items) / (FILL * width))), MAX_CLUSTERS)
    clusters, basis = _clusters(vectors, count), dct(np.eye(width, dtype=np.float32), 4, norm="ortho")
    codes, rng = np.zeros((len(uses), width), np.float32), np.random.default_rng(0)
    for cluster in range(count):
        members = items[clusters == cluster]
        for part in pieces(len(members), width):
            turned = basis[: part.stop - part.start].take(rng.permutation(width), axis=1)
            codes[members[part]] = turned * rng.choice(np.array([-1, 1], np.float32), width)
    return codes
