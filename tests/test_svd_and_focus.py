import networkx as nx
import numpy as np
import pytest
from graphs_ct0 import graphs, random_links, ring
from hypothesis import given
from scipy.sparse import csr_array, random_array

from tru_py.passes.common import sparse
from tru_py.passes.common.svd import spine_figures, truncated_svd
from tru_py.passes.ct0.focus import focus
from tru_py.passes.ct0.ingest import ingest
from tru_py.passes.ct0.mix import mix


def adjacency(links):
    return ingest(links.summed()).adjacency


def fixed_point_gap(matrix, phi):
    out = matrix.sum(axis=1)
    flow = (phi / np.where(out > 0, out, 1)) @ matrix
    return np.abs(0.85 * (flow + phi[out == 0].sum() * phi) + 0.15 / len(phi) - phi).sum()


@given(graphs)
def test_focus_sums_to_one_and_is_its_fixed_point(links):
    matrix = adjacency(links)
    found = focus(matrix)
    assert found.weights.min() > 0 and found.weights.sum() == pytest.approx(1, abs=1e-12)
    assert max(found.residual, fixed_point_gap(matrix, found.weights)) < 1e-10


@given(graphs)
def test_focus_is_networkx_pagerank_where_no_node_dangles(links):
    matrix = adjacency(links)
    matrix = matrix + ring(matrix.shape[0])
    expected = nx.pagerank(nx.DiGraph(matrix), tol=1e-13, max_iter=1000)
    assert np.allclose(focus(matrix).weights, [expected[node] for node in sorted(expected)], atol=1e-9)


def test_focus_settles_when_closed_loops_compete_for_dangling_mass():
    pairs = [(0, 1), (1, 0), (2, 2), (3, 2), *((4, leaf) for leaf in range(5, 50_000))]
    matrix = csr_array((np.ones(len(pairs)), np.array(pairs).T), shape=(50_000, 50_000))
    found = focus(matrix)
    assert found.iterations < 100 and fixed_point_gap(matrix, found.weights) < 1e-10
    assert found.weights[2] == pytest.approx(found.weights[:2].sum(), rel=1e-3)  # two nodes feed each loop


def dense_mix(matrix):
    root, dense = np.sqrt(focus(matrix).weights), matrix.toarray()
    return root[:, None] * (dense + dense @ dense / 2) * root


@given(graphs)
def test_the_spine_is_the_dense_svd(links):
    matrix = adjacency(links)
    mixed, dense = mix(matrix, focus(matrix).weights), dense_mix(matrix)
    spine = truncated_svd(mixed.operator, len(dense))
    assert np.allclose(spine.values, np.linalg.svd(dense, compute_uv=False), atol=1e-11)
    assert np.allclose(spine.sources() @ spine.targets().T, dense[mixed.rows][:, mixed.columns], atol=1e-10)
    assert (spine.left.max(axis=0) >= -spine.left.min(axis=0) * (1 - 1e-5)).all()


def test_iterating_reaches_the_dense_svd():
    matrix = adjacency(random_links(900, 6000))
    mixed, expected = mix(matrix, focus(matrix).weights), np.linalg.svd(dense_mix(matrix), compute_uv=False)
    spine = truncated_svd(mixed.operator, 32)
    figures = spine_figures(mixed.operator, spine)
    assert spine.iterations > 0 and np.allclose(spine.values, expected[:32], rtol=0.01)
    assert figures["orthogonality"] < 1e-10
    missed = np.linalg.norm(expected[32:]) / np.linalg.norm(expected)
    assert figures["reconstruction_error"] == pytest.approx(missed, rel=0.1)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(30, 30), (900, 700), (700, 900)])
@pytest.mark.parametrize("scale", [1e-12, 1])
def test_no_phantom_singular_value(dtype, shape, scale):
    rng = np.random.default_rng(0)
    matrix = scale * (rng.normal(size=(shape[0], 3)) * [1, 0.1, 0.001]) @ rng.normal(size=(3, shape[1]))
    spine = truncated_svd(matrix.astype(dtype), 20)
    assert spine.rank == 3 and not spine.left[:, 3:].any() and not spine.right[:, 3:].any()
    assert np.allclose(spine.values[:3], np.linalg.svd(matrix, compute_uv=False)[:3], rtol=1e-3, atol=0)


@pytest.mark.parametrize("size", [0, 900])
def test_an_empty_matrix_has_rank_zero(size):
    spine = truncated_svd(csr_array((size, size)), 4)
    assert spine.rank == 0 and spine.left.shape == (size, 4)


def test_the_kernel_for_large_matrices_is_scipys_product(monkeypatch):
    rng = np.random.default_rng(0)
    matrix, block = random_array((20_000, 50), density=0.03, random_state=rng).tocsr(), rng.random((50, 7))
    monkeypatch.setattr(sparse, "_WORTH_A_KERNEL", 0)
    assert np.allclose(sparse.sparse_product(matrix, block, onto=np.ones((20_000, 7))), matrix @ block + 1)


@pytest.mark.parametrize("leaves", [400, 60_000])
def test_two_stars_have_rank_four_in_either_precision(leaves):
    """Equal entries round alike, so sums over them drift and the noise has no new direction to offer."""
    hubs = np.repeat([0, 1], leaves)
    out = csr_array((np.ones(2 * leaves), (hubs, 2 + np.arange(2 * leaves))), shape=(2 * leaves + 2,) * 2)
    matrix = csr_array(out + out.T)
    spine = truncated_svd(mix(matrix, focus(matrix).weights).operator, 32)
    assert spine.left.dtype == (np.float64 if leaves == 400 else np.float32)
    assert spine.rank == 4 and np.allclose(spine.values[[0, 2]], spine.values[[1, 3]], rtol=1e-2)
