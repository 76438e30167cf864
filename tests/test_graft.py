from dataclasses import replace

import numpy as np
import pytest
import torch
from models import random_model

from tru_py.core.anatomy import Anatomy, lay_out
from tru_py.passes.common.clifford import with_attention
from tru_py.reference.forward import Forward
from tru_py.training.batches import Batch
from tru_py.training.evaluators import BlendEvaluator, Evaluator
from tru_py.training.graft import TRAINED, graft, has_constant, ungraft
from tru_py.training.network import Network
from tru_py.training.settings import Settings, Shape
from tru_py.training.tower import HEAD_SIZE, first_tower, pinned

IDS = np.random.default_rng(0).integers(0, 40, 48)
GAINS = {"state": 0.6, "constant": 0.3, TRAINED: 0.7}


def base_model(blocks=1):
    """Random weights beside a large constant, with norms that read the rest at about its own size."""
    model = random_model(width=64, heads=1, blocks=blocks)
    model.embedding[:, -1] = 1000
    model.unembedding[:, -1] *= 8
    read = np.append(np.full(63, 125.0), 0.125).astype(np.float32)
    layers = [replace(block, attention_norm=read, feed_norm=read) for block in model.blocks]
    anatomy = Anatomy(lay_out({"state": (63, ""), "constant": (1, "")}))
    return replace(model, blocks=tuple(layers), output_norm=read, anatomy=anatomy, rope_theta=1e10)


def trained_tower(base, attention="dot"):
    tower = first_tower(base, np.arange(40.0), Shape(32, 2, 2, 32, 64), attention, np.random.default_rng(0))
    network = Network(tower, Settings(batch=1, rate=1, attention=attention), tower=True).eval()
    torch.manual_seed(0)
    for weights in network.parameters():
        weights.data += 0.07 * torch.randn_like(weights)
    return network


@pytest.mark.parametrize("blocks", [1, 3])
@pytest.mark.parametrize(
    ("below", "above"), [("dot", "dot"), ("dot", "rotor"), ("dot", "clifford"), ("clifford", "clifford")]
)
def test_a_graft_adds_the_logits_of_its_parts_and_comes_apart_again(blocks, below, above):
    base = with_attention(base_model(blocks), below)
    network = trained_tower(base, above)
    tower = pinned(network.model())
    grafted = graft(base, tower, GAINS)
    assert grafted.width % grafted.heads == 0 and has_constant(grafted)
    gains = np.append(np.full(63, GAINS["state"]), GAINS["constant"])
    wanted = Forward(replace(base, output_norm=base.output_norm * gains)).logits(IDS)
    wanted += GAINS[TRAINED] * (network(torch.tensor(IDS[None]))[0] @ network.head.T).detach().numpy()
    np.testing.assert_allclose(Forward(grafted).logits(IDS), wanted, atol=0.02 * wanted.std())

    low, high = ungraft(grafted, GAINS, HEAD_SIZE)
    np.testing.assert_allclose(Forward(low).logits(IDS), Forward(base).logits(IDS), atol=1e-4)
    assert (low.is_clifford, high.rope_theta) == (base.is_clifford, pytest.approx(tower.rope_theta))
    high = pinned(high)
    for got, expected in zip((high, *high.blocks), (tower, *tower.blocks), strict=True):
        for name, weights in vars(expected).items():
            if isinstance(weights, np.ndarray):
                np.testing.assert_allclose(getattr(got, name), weights, rtol=1e-5, err_msg=name)


def test_a_model_without_a_dominant_constant_takes_no_graft():
    base = base_model()
    assert not has_constant(random_model())
    assert not has_constant(replace(base, embedding=np.minimum(base.embedding, 1)))


def test_the_blend_finds_the_gains_that_made_the_text():
    base, random = base_model(), np.random.default_rng(0)
    network = trained_tower(base)
    truth = graft(base, pinned(network.model()), GAINS)
    ids = random.integers(0, 40, (128, 64))
    logits = Forward(truth).logits(ids)
    batches = [Batch(ids, (logits + random.gumbel(size=logits.shape)).argmax(-1))]
    cpu = torch.device("cpu")
    evaluator = BlendEvaluator(batches, cpu, base, {})
    assert evaluator.check(network, 0).loss == pytest.approx(Evaluator(batches, cpu).model_loss(base))
    check = evaluator.check(network, 1)
    assert check.gains == pytest.approx(GAINS, abs=0.1)
    assert check.loss == pytest.approx(Evaluator(batches, cpu).model_loss(truth), abs=0.005)
