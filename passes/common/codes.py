"""The codes through which the output head reads sparse rows: a row is stored as Σ weight · code."""

import numpy as np
from scipy.fft import dct
from scipy.sparse import csr_array

from tru_py.core.aliases import Array
from tru_py.core.panels import aligned_array
from tru_py.core.simd import add_row, dot
from tru_py.core.threads import each, evenly, kernel, pieces, product
from tru_py.passes.common.least_squares import Factors

FILL = 0.9  # of a basis, by the mean cluster
ROUNDS, MAX_CLUSTERS = 12, 256  # of k-means
LOOSEST = 16.0  # slack of a cell that the first sweep heeds; each later sweep leaves out more
SWEEPS = 3  # over the cells of a row that is encoded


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


def node_codes(topics: Factors | None, uses: Array, nodes: slice, width: int) -> Array:
    """(tokens, width) of unit length: the identity where it fits, else an orthonormal basis for each cluster.

    Nodes of one topic compete for a place in a list, and add no noise to each other's scores. Between
    clusters the noise is |row|/√width. Without `topics`, nodes of like popularity share a basis.
    """
    ranked, codes = (
        nodes.start + np.argsort(-uses[nodes], kind="stable"),
        np.zeros((len(uses), width), np.float32),
    )
    if len(ranked) <= width:
        codes[np.r_[nodes], np.arange(len(ranked))] = 1
        return codes
    count, clusters = 1, np.zeros(len(ranked), int)
    if topics:
        count = min(int(np.ceil(len(ranked) / (FILL * width))), MAX_CLUSTERS)
        clusters = _clusters(_unit(_unit(topics.states[ranked]) + _unit(topics.outputs[ranked])), count)
    basis, rng = dct(np.eye(width, dtype=np.float32), 4, norm="ortho"), np.random.default_rng(0)
    members = [ranked[clusters == cluster] for cluster in range(count)]
    bases = [
        (own[part], rng.permutation(width), rng.choice(np.array([-1, 1], np.float32), width))
        for own in members
        for part in pieces(len(own), width)
    ]

    def fill(some: slice) -> None:
        for owners, order, signs in bases[some]:
            codes[owners] = basis[: len(owners)].take(order, axis=1) * signs

    each(fill, pieces(len(bases), 1 + 2048 // width))
    return codes


@kernel
def _encode(first: int, cells: tuple[Array, Array, Array, Array], codes: Array, rows: Array) -> None:
    """Kaczmarz's method on the ridge regression's dual: a row stays Σ amount · code."""
    starts, columns, values, slacks = cells
    for row in range(len(rows)):
        begin, stop = starts[first + row], starts[first + row + 1]
        amounts = np.zeros(stop - begin, np.float32)
        for sweep in range(SWEEPS):
            for cell in range(begin, stop):
                if slacks[cell] > LOOSEST / 4**sweep:
                    continue
                miss = (
                    values[cell] - dot(rows, row, codes, columns[cell]) - slacks[cell] * amounts[cell - begin]
                )
                step = miss / (np.float32(1) + slacks[cell])
                amounts[cell - begin] += step
                add_row(rows, row, step, codes, columns[cell])


def encoded(matrix: csr_array, slacks: Array, codes: Array) -> Array:
    """For each sparse row, the x that minimises |x|² + Σ over its cells of (x · code − value)² / slack.

    A plain sum of codes would disturb its own cells as much as any other. This disturbs only the others.
    """
    rows = aligned_array(matrix.shape[0], codes.shape[1])
    cells = (matrix.indptr.astype(np.int32), matrix.indices, matrix.data, slacks.astype(np.float32))
    each(lambda piece: _encode(piece.start, cells, codes, rows[piece]), pieces(len(rows), 256))
    return rows
