"""The vectorised loops, against NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import random_array
from scipy.special import logsumexp

from tru_py.core.panels import Panels
from tru_py.core.rows import best_columns, summed_rows

SIZES = st.integers(1, 300)


@given(SIZES, SIZES, st.integers(1, 70))
def test_panels_multiply_and_normalise(rows, count, width):
    rng = np.random.default_rng(rows)
    table, vectors = (rng.normal(0, 2, (size, width)).astype(np.float32) for size in (rows, count))
    expected, panels = vectors.astype(float) @ table.T, Panels(table)
    assert panels.products(vectors) == pytest.approx(expected, abs=1e-3)
    assert panels.log_normalisers(vectors) == pytest.approx(logsumexp(expected, axis=1), abs=1e-3)


@given(SIZES, SIZES)
def test_summed_rows_is_a_sparse_product(rows, count):
    table = np.random.default_rng(rows).random((rows, 96), np.float32)
    weights = random_array((count, rows), density=0.2, format="csr", random_state=count)
    assert summed_rows(weights, table, slice(32, 96)) == pytest.approx(weights @ table[:, 32:], abs=1e-4)


@given(st.integers(1, 3000), SIZES, st.integers(2, 5000))
def test_best_columns_are_a_stable_sort_without_the_barred(columns, k, levels):
    scores = np.random.default_rng(columns).integers(levels, size=(4, columns)).astype(np.float32)
    scores[scores == 0] = -np.inf
    order = np.argsort(-scores, axis=1, kind="stable")[:, :k]
    assert (best_columns(scores, k) == np.where(np.take_along_axis(scores, order, 1) > 0, order, -1)).all()
