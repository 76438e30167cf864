"""Generated graphs for the properties of ct0's passes."""

import numpy as np
from hypothesis import strategies as st
from scipy.sparse import csr_array

from tru_py.core.links import Links
from tru_py.core.vocabulary import FIRST_WORD
from tru_py.tokenizing.words import node_vocabulary


def links_of(pairs, weights=None):
    pairs = np.asarray(pairs)
    vocabulary = node_vocabulary([f"n{index}" for index in range(pairs.max() + 1)])
    weights = np.ones(len(pairs)) if weights is None else np.asarray(weights, float)
    return Links(vocabulary, pairs[:, 0] + FIRST_WORD, pairs[:, 1] + FIRST_WORD, weights)


def random_links(nodes, count, seed=0):
    """Skewed, so that there are hubs, dangling nodes and a spectrum that falls."""
    rng = np.random.default_rng(seed)
    return links_of((nodes * rng.random((count, 2)) ** 2).astype(int), 0.1 + rng.random(count))


def ring(nodes):
    return csr_array(np.roll(np.eye(nodes), 1, axis=1))


graphs = st.builds(random_links, st.integers(1, 40), st.integers(1, 150), st.integers(0, 2**32))
dense_graphs = st.builds(random_links, st.integers(6, 40), st.integers(150, 300), st.integers(0, 2**32))
