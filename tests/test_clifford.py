from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from models import random_model
from scipy.special import expit

from tru_py.core.wedge import DOT_BLEND, pair_wedge
from tru_py.passes.common.clifford import STEEPEST, in_hermitian_form, with_attention
from tru_py.reference.forward import Cache, Forward
from tru_py.training.fresh import with_fresh_wedges
from tru_py.training.network import Network
from tru_py.training.settings import Settings

SEEDS = st.integers(0, 999)
IDS = np.random.default_rng(0).integers(0, 40, 24)


def network(seed, attention):
    """A network whose W and α have moved far from where they start."""
    model = with_fresh_wedges(random_model(seed=seed), attention, np.random.default_rng(seed))
    made = Network(model, Settings(batch=1, rate=1, attention=attention)).eval()
    torch.manual_seed(seed)
    for name, weights in made.named_parameters():
        if name.endswith(("wedge", "blend")):
            torch.nn.init.normal_(weights, std=0.5)
    return made


def with_wedge(model, wedge, blend):
    blocks = [replace(block, wedge=wedge, blend=np.full(model.heads, blend)) for block in model.blocks]
    return replace(model, blocks=tuple(blocks))


def first_scores(model, ids, offset=0):
    """The first block's scores, when the ids begin at position `offset`."""
    forward, cache, trace = Forward(model), Cache(), []
    if offset:
        forward.residual([0] * offset, cache)
    forward.residual(ids, cache, trace)
    return trace[0].queries @ trace[0].keys[:, :, offset:].swapaxes(2, 3)


@given(SEEDS)
def test_w_skew_is_antisymmetric_and_a_vector_has_no_wedge_with_itself(seed):
    vector = np.random.default_rng(seed).normal(size=16)
    for model in (network(seed, "clifford").model(), with_attention(random_model(seed=seed), "clifford")):
        for block in model.blocks:
            assert np.abs(block.wedge).max() > 0.1
            np.testing.assert_array_equal(block.wedge, -block.wedge.swapaxes(1, 2))
            np.testing.assert_allclose(vector @ block.wedge @ vector, 0, atol=1e-11)


@given(SEEDS, st.floats(-3, 3))
def test_no_wedge_gives_dot_attention_scaled_by_the_blend(seed, blend):
    model = random_model(seed=seed)
    scaled = [replace(block, query=expit(blend) * block.query.astype(float)) for block in model.blocks]
    np.testing.assert_allclose(
        Forward(with_wedge(model, np.zeros((2, 16, 16)), blend)).logits(IDS),
        Forward(replace(model, blocks=tuple(scaled))).logits(IDS),
        atol=1e-10,
    )


@given(SEEDS, st.integers(1, 100))
def test_rotor_scores_depend_on_relative_position_only_and_dense_ones_do_not(seed, offset):
    turns = np.random.default_rng(seed).normal(size=(2, 8))
    rotor = with_wedge(random_model(seed=seed), pair_wedge(turns), 0.5)
    np.testing.assert_allclose(first_scores(rotor, IDS), first_scores(rotor, IDS, offset), atol=1e-9)
    dense = network(seed, "clifford").model()
    assert np.abs(first_scores(dense, IDS) - first_scores(dense, IDS, offset)).max() > 0.1


@pytest.mark.parametrize("attention", ["dot", "clifford", "rotor"])
@given(seed=SEEDS)
def test_torch_and_the_reference_agree(attention, seed):
    made = network(seed, attention)
    assert made.model().is_clifford == (attention == "clifford")
    logits = made(torch.tensor(IDS[None]))[0] @ made.head.T
    np.testing.assert_allclose(logits.detach(), Forward(made.model()).logits(IDS), atol=2e-4)


@pytest.mark.parametrize("attention", ["clifford", "rotor"])
@given(seed=SEEDS)
def test_the_pass_keeps_the_logits(attention, seed):
    model = random_model(seed=seed)
    compiled = with_attention(model, attention)
    assert compiled.is_clifford == (attention == "clifford")
    np.testing.assert_allclose(Forward(compiled).logits(IDS), Forward(model).logits(IDS), atol=1e-4)


@given(SEEDS)
def test_the_wedge_term_is_the_antisymmetric_part_of_a_projection(seed):
    model = random_model(seed=seed, heads=1)
    compiled = with_attention(in_hermitian_form(model), "clifford")
    for plain, block in zip(model.blocks, compiled.blocks, strict=True):
        projection = plain.query.T @ plain.key / model.head_size**0.5
        share, queries = expit(block.blend[0]), block.query.T / compiled.head_size**0.5
        np.testing.assert_allclose(share * queries @ block.key, (projection + projection.T) / 2, atol=1e-6)
        wedge_term = (1 - share) * queries @ block.wedge[0] @ block.key
        np.testing.assert_allclose(wedge_term, (projection - projection.T) / 2, atol=1e-6)
    np.testing.assert_allclose(
        Forward(compiled, rotation=False).logits(IDS), Forward(model, rotation=False).logits(IDS), atol=1e-4
    )


@given(st.floats(-1.5, 1.5) | st.just(np.pi / 2))
def test_a_query_that_is_its_key_turned_leaves_the_turn_to_the_wedge(angle):
    model = random_model(blocks=1)
    turn = np.cos(angle) * np.eye(32) + np.sin(angle) * pair_wedge(np.ones((1, 16)))[0]
    model = replace(model, blocks=(replace(model.blocks[0], query=turn.T @ model.blocks[0].key),))
    compiled = with_attention(model, "clifford")
    dot_alone = first_scores(with_wedge(compiled, compiled.blocks[0].wedge, DOT_BLEND), IDS)
    whole = first_scores(model, IDS)
    unturned = replace(model, blocks=(replace(model.blocks[0], query=model.blocks[0].key),))
    slack = 1e-4 + (angle > 1.5) * first_scores(unturned, IDS).max() / STEEPEST
    np.testing.assert_allclose(expit(0.5) * dot_alone, (whole + whole.swapaxes(2, 3)) / 2, atol=slack)
