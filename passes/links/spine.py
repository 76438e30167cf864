"""Spine: the table of lifts as a source side and a target side: low-rank topics, then codes."""

import numpy as np
from scipy.sparse import csr_array

from tru_py.core.aliases import Array
from tru_py.core.threads import each, pieces
from tru_py.passes.circuit.nodes import NodeShape
from tru_py.passes.common.codes import encoded, node_codes
from tru_py.passes.common.least_squares import Factors, alternate, sides_of
from tru_py.passes.common.sparse import rows_of, sampled_products, with_cells
from tru_py.passes.links.mix import LogitTable

RIDGE, SWEEPS, WARM_SWEEPS = 0.01, 1, 1
SLACK = 5e-4  # a cell of this probability gets half of what the topics miss; likelier cells get nearly all
# Of a node as its own target. A lower lift would bury the partners by which a new node is described.
OWN_LIFT, OWN_CHANCE = -3.0, 0.01


def _chances(table: LogitTable) -> Array:
    lifts = table.lifts
    return (np.exp(lifts.data + table.prior[lifts.indices]) / table.totals[rows_of(lifts)]).astype(np.float32)


def factorise(table: LogitTable, rank: int, near: Factors | None = None) -> Factors:
    """A cell weighs the root of its probability, and of how often its source is asked."""
    lifts, tokens = table.lifts, len(table.prior)
    rows, asked = rows_of(lifts), np.sqrt(table.activity * tokens + 0.02).astype(np.float32)
    by_row, by_column = (asked / np.sqrt(table.totals)).astype(np.float32), np.exp(table.prior / 2)
    unseen = by_row[rows] * by_column[lifts.indices]
    weights, ridges = unseen * np.exp(np.maximum(lifts.data, 0) / 2), np.full(tokens, RIDGE)
    sides = sides_of(
        with_cells(lifts, weights - unseen), weights * lifts.data, (by_row, by_column), (ridges, ridges)
    )
    if near is not None:
        return alternate(sides, near, WARM_SWEEPS)
    outputs = np.random.default_rng(0).standard_normal((tokens, rank), np.float32) / rank**0.5
    return alternate(sides, Factors(np.zeros_like(outputs), outputs), SWEEPS)


def coded(table: LogitTable, topics: Factors | None, nodes: slice, shape: NodeShape) -> Factors:
    """What the topics miss, through codes. Without topics, the codes are the identity: an exact table."""
    lifts, tokens = table.lifts, len(table.prior)
    if topics is None:
        exact = np.pad(lifts[:, nodes].toarray(), ((0, 0), (0, shape.code_width - nodes.stop + nodes.start)))
        codes = node_codes(None, table.popularity, nodes, shape.code_width)
        return Factors(exact + OWN_LIFT * codes, codes)
    ends, own = lifts.indptr[1:], np.arange(tokens, dtype=np.int32)
    columns, starts = np.insert(lifts.indices, ends, own), lifts.indptr + np.arange(tokens + 1)
    cells = csr_array((np.insert(lifts.data, ends, OWN_LIFT), columns, starts), lifts.shape)
    rows = rows_of(cells)

    def take_topics(piece: slice) -> None:
        cells.data[piece] -= sampled_products(topics.states, topics.outputs, rows[piece], columns[piece])

    each(take_topics, pieces(cells.nnz, 2**18))
    codes = node_codes(None, table.popularity, nodes, shape.code_width)
    missed = encoded(cells, SLACK / (np.insert(_chances(table), ends, OWN_CHANCE) + 1e-12), codes)
    return Factors(missed, codes)
