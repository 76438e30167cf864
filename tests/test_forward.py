from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from models import random_model
from prose import prose, saved
from scipy.special import expit, softmax

import tru_py
from tru_py import TruError
from tru_py.reference.forward import Cache, Forward
from tru_py.reference.screening import SILENT_GATE, Screen
from tru_py.tokenizing.tokenizer import tokenizer_for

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


@given(st.integers(1, 700), st.integers(0, 699))
def test_f32_kernels_give_the_reference_from_any_position(length, first):
    model, ids = random_model(width=64), np.random.default_rng(length).integers(0, 40, (2, length))
    found = Forward(model, np.float32).residual(ids, first=first % length)
    np.testing.assert_allclose(found, Forward(model).residual(ids)[:, first % length :], atol=2e-3)


def test_a_nan_in_f32_attention_is_an_error():
    model = with_blocks(random_model(width=64), "key", lambda weights: weights * np.nan)
    with pytest.raises(TruError, match="not finite"):
        Forward(model, np.float32).logits(np.arange(40))


def test_a_nan_is_an_error():
    model = random_model()
    with pytest.raises(TruError, match="not finite"):
        Forward(replace(model, output_norm=model.output_norm * np.nan)).logits([1, 2])


def dense_logits(model, ids):
    """A llama as the textbook has it, with every weight multiplied."""

    def normed(x, weights):
        return x / np.sqrt(np.mean(x * x, -1, keepdims=True) + model.norm_epsilon) * weights

    def turned(x):
        even, odd = x[..., 0::2], x[..., 1::2]
        return np.concatenate([even * cos - odd * sin, even * sin + odd * cos], -1)

    size, x = model.head_size, model.embedding[ids].astype(float)
    angles = np.outer(range(len(ids)), model.rope_theta ** (-np.arange(0, size, 2) / size))
    cos, sin = np.cos(angles), np.sin(angles)
    for block in model.blocks:
        h = normed(x, block.attention_norm)
        q, k, v = (h @ w.reshape(model.heads, size, -1).mT for w in (block.query, block.key, block.value))
        scores = np.where(np.tri(len(ids)), turned(q) @ turned(k).mT / size**0.5, -np.inf)
        x = x + np.hstack(softmax(scores, -1) @ v) @ block.output.T
        h = normed(x, block.feed_norm)
        gates = h @ block.gate.T
        x = x + (gates * expit(gates) * (h @ block.up.T)) @ block.down.T
    return normed(x, model.output_norm) @ model.output_head.T


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    text = saved(tmp_path_factory.mktemp("forward") / "stories.txt", prose(300))
    tru_py.compile(text, path := text.with_suffix(".gguf"))
    model = tru_py.load(path)
    return model, tokenizer_for(model.vocabulary).prompt(prose(30, seed=1))[:300]


def with_blocks(model, field, change):
    blocks = (replace(block, **{field: change(getattr(block, field))}) for block in model.blocks)
    return replace(model, blocks=tuple(blocks))


@pytest.mark.parametrize("field", ["gate", "feed_norm", "output"])
@pytest.mark.parametrize("damage", [0, 0.01, 0.5, 20])
def test_a_compiled_model_gives_the_dense_logits_however_it_is_damaged(compiled, field, damage):
    (model, ids), rng = compiled, np.random.default_rng(0)
    model = with_blocks(model, field, lambda w: w + damage * rng.standard_normal(w.shape, np.float32))
    np.testing.assert_allclose(Forward(model).logits(ids), dense_logits(model, ids), rtol=1e-7, atol=1e-7)


@pytest.mark.parametrize("name", ["text", "ct0", "links"])
def test_files_of_the_first_release_give_the_dense_logits(name):
    model = tru_py.load(Path(__file__).parents[1] / "fixtures" / "v1" / f"{name}.gguf")
    ids = np.random.default_rng(0).integers(0, len(model.vocabulary), 40)
    np.testing.assert_allclose(Forward(model).logits(ids), dense_logits(model, ids), atol=1e-9)


def test_only_the_memories_that_fire_are_computed(compiled):
    (model, ids), forward = compiled, Forward(compiled[0])
    forward.residual(ids, trace=(trace := []))
    block, step = model.blocks[0], trace[0]
    attended = step.residual[0] + np.hstack(step.mixed[0]) @ block.output.T
    screen, inputs = Screen(block.gate), forward.normalise(attended, block.feed_norm)
    assert not block.gate[screen.rest].any()
    firing = [np.flatnonzero(block.gate @ row > 0).tolist() for row in inputs]
    assert any(firing)
    assert [screen.candidates(row[None]).tolist() for row in inputs] == firing


@given(st.integers(0, 999), st.sampled_from([0, 0.01, 0.1, 1]))
def test_the_screen_never_drops_a_neuron_that_is_not_silent(seed, noise):
    rng = np.random.default_rng(seed)
    gate = (rng.random((150, 6)) < 0.4) * rng.uniform(-300, -50, (150, 6)) + rng.normal(0, 5, (150, 6))
    gate, inputs = gate.astype(np.float32), rng.integers(0, 2, (2, 6)) + rng.normal(0, noise, (2, 6))
    screen, live = Screen(gate), np.flatnonzero((inputs @ gate.T > SILENT_GATE).any(axis=0))
    assert set(live) <= {*screen.rest, *screen.candidates(inputs)}


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.filterwarnings("ignore:invalid value")
def test_a_gate_that_is_not_finite_is_an_error_in_a_silent_memory_too(compiled, value):
    def spoiled(gate):
        gate = gate.copy()
        gate[0, compiled[0].anatomy.subspaces["constant"].start] = value
        return gate

    with pytest.raises(TruError, match="not finite"):
        Forward(with_blocks(compiled[0], "gate", spoiled)).logits(compiled[1][:2])
