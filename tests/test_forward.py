from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from models import random_model

from tru_py import TruError
from tru_py.reference.forward import Cache, Forward

IDS = st.lists(st.integers(0, 39), min_size=2, max_size=12)


@given(IDS, st.integers(0, 99))
def test_a_later_token_changes_no_earlier_logit(ids, seed):
    forward = Forward(random_model(seed=seed))
    before, after = forward.logits(ids), forward.logits([*ids[:-1], (ids[-1] + 1) % 40])
    np.testing.assert_allclose(before[:-1], after[:-1], atol=1e-12)
    assert not np.allclose(before[-1], after[-1])


def test_the_cache_and_batches_give_the_same_logits():
    forward, cache = Forward(random_model()), Cache()
    ids = np.random.default_rng(0).integers(0, 40, (2, 300))
    stepwise = np.concatenate([forward.logits([token], cache) for token in ids[1]])
    np.testing.assert_allclose(stepwise, forward.logits(ids)[1], atol=1e-10)


def test_a_nan_is_an_error():
    model = random_model()
    with pytest.raises(TruError, match="not finite"):
        Forward(replace(model, output_norm=model.output_norm * np.nan)).logits([1, 2])
