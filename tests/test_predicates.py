"""Each predicate fails when a model is broken in its own way, though every digest has been renewed."""

from dataclasses import replace

import numpy as np
import pytest
from certified import opened, renewed, report_on, row, with_record, with_weights

from tru_py.storage import keys
from tru_py.storage.llama import decode

recipes = pytest.mark.parametrize("recipe", ["ct0", "predictive"])


def failures(container):
    """Most breakages also move the probes."""
    return set(report_on(renewed(container)).failed()) - {"probes"}


def retrieval_tensor(container, field):
    """The name of a retrieval head's tensor, and that head's rows of Q, K and V."""
    model = decode(container)
    head = next(head for head in model.anatomy.heads if head.gain)
    rows = slice(head.index * model.head_size, (head.index + 1) * model.head_size)
    return keys.tensor_name(field, head.block), rows


def scale(factor, at=...):
    return lambda weights: np.multiply(weights[at], factor, out=weights[at])


@recipes
def test_renewing_alone_breaks_nothing(recipe):
    assert report_on(renewed(opened(recipe))).holds


@recipes
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_finite(recipe, value):
    broken = with_weights(opened(recipe), "output_norm.weight", lambda weights: weights.put(0, value))
    assert {"finite", "probes"} <= set(report_on(renewed(broken)).failed())


def test_headroom_in_activations():
    """The scores stay as they were, so nothing else can tell."""
    model = opened("ct0")
    factor = 2.0 ** np.floor(np.log2(60_000 / np.abs(model.tensors["blk.0.attn_q.weight"].values()).max()))
    louder = with_weights(model, "blk.0.attn_q.weight", scale(factor))
    report = report_on(renewed(with_weights(louder, "blk.0.attn_k.weight", scale(1 / factor))))
    assert report.failed() == ["f16 headroom"] and "queries" in row(report, "f16 headroom").note


def test_headroom_in_weights():
    broken = with_weights(opened("ct0"), "blk.0.ffn_down.weight", lambda weights: weights.put(0, 1e5))
    assert report_on(renewed(broken)).failed() == ["f16 headroom"]


@recipes
def test_value_identity(recipe):
    name, rows = retrieval_tensor(opened(recipe), "value")
    assert failures(with_weights(opened(recipe), name, scale(0.95, rows))) == {"W_V = I"}


@recipes
def test_output_gain(recipe):
    name, rows = retrieval_tensor(opened(recipe), "output")
    assert failures(with_weights(opened(recipe), name, scale(0.95, (..., rows)))) - {"gain"} == {"W_O = c·I"}


@recipes
def test_a_retrieval_head_writes_nothing_else(recipe):
    name, rows = retrieval_tensor(opened(recipe), "output")

    def leak(weights):
        weights[-1, rows.start] = np.abs(weights[:, rows]).max() / 20

    assert failures(with_weights(opened(recipe), name, leak)) - {"gain"} == {"W_O = c·I"}


@recipes
def test_asymmetry(recipe):
    model = opened(recipe)
    query = model.tensors["blk.1.attn_q.weight"].values()
    broken = with_weights(model, "blk.1.attn_k.weight", lambda weights: np.copyto(weights, query))
    assert failures(broken) - {"f16 headroom", "false confidence"} == {"QKᵀ asymmetry"}


def test_spine():
    assert failures(with_weights(opened("ct0"), "token_embd.weight", scale(1.01, (..., 3)))) == {"spine"}


def test_gain():
    """W_O and the recorded gain agree, but not with the spectrum."""

    def halve(record):
        record["retrieval_heads"][0]["value"] /= 2

    broken = with_record(with_weights(opened("ct0"), "blk.0.attn_output.weight", scale(0.5)), halve)
    assert failures(broken) == {"gain"}


@recipes
@pytest.mark.parametrize("kind", ["text", "links"])
def test_probes(recipe, kind):
    broken = with_weights(opened(recipe, kind), "output_norm.weight", scale(1.001))
    assert report_on(renewed(broken)).failed() == ["probes"]


def test_certificate_digest():
    model = opened("ct0")
    text = model.entries[keys.CERTIFICATE].replace('"damping":0.85', '"damping":0.86')
    assert report_on(model.with_entries({keys.CERTIFICATE: text})).failed() == ["certificate digest"]


def test_tokenizer_digest():
    model = opened("ct0")
    *rest, second, last = model.entries["tokenizer.ggml.tokens"]
    for tokens in ([*rest, last, second], [*rest, second + last[0], last[1:]]):
        assert report_on(model.with_entries({"tokenizer.ggml.tokens": tokens})).failed() == [
            "tokenizer digest"
        ]


@pytest.mark.parametrize("entry", [{"llama.context_length": 1024}, {"llama.rope.scaling.factor": 2.0}])
def test_architecture_digest(entry):
    assert report_on(opened("ct0").with_entries(entry)).failed() == ["architecture digest"]


def test_tensor_digests_see_an_added_and_a_missing_tensor():
    model = opened("ct0")
    added = {**model.tensors, "blk.0.attn_q.bias": model.tensors["output_norm.weight"]}
    assert report_on(replace(model, tensors=added)).failed() == ["tensor digests"]
    fewer = {name: tensor for name, tensor in model.tensors.items() if name != "output_norm.weight"}
    assert report_on(replace(model, tensors=fewer)).failed() == ["tensor digests", "loading"]
