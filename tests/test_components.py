from copy import copy
from dataclasses import replace

import numpy as np
import pytest
from prose import prose, read, saved

from tru_py.core.options import Options
from tru_py.passes.circuit.gain import fit_gains
from tru_py.passes.circuit.lowering import lower
from tru_py.passes.text.circuit import circuit_of, text_circuit
from tru_py.passes.text.components.identity import Identity
from tru_py.passes.text.identity import id_codes
from tru_py.passes.text.prompt import Prompt
from tru_py.passes.text.shape import TextShape
from tru_py.passes.text.solving.gain import sampled_batches
from tru_py.passes.text.solving.tables import Task, solve
from tru_py.passes.text.solving.tuning import TEXT
from tru_py.reference.forward import Forward
from tru_py.storage.llama import decode, encode

SHAPES = {"usual": TextShape(64, 128, 128, 3, 20, 900), "narrow": TextShape(32, 64, 64, 3, 20, 900)}
GAINS = list(text_circuit(SHAPES["usual"]).gains)


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return read(saved(tmp_path_factory.mktemp("components") / "stories.txt", prose(500))).data


@pytest.fixture(scope="module", params=SHAPES)
def solved(request, corpus):
    shape = SHAPES[request.param]
    solution = solve(Task(corpus, shape, text_circuit(shape), TEXT), [slice(0, len(corpus.ids))]).solution
    return text_circuit(solution.shape), solution


def prompt_of(corpus):
    """A passage, its repeat and a loop, so that every retrieval head and the brake have something to find."""
    return np.concatenate(
        [[corpus.vocabulary.start], corpus.ids[:150], corpus.ids[:100], *[corpus.ids[:4]] * 8]
    )


def by_terms(circuit, solution, gains, ids):
    terms = circuit.terms(Prompt(solution, ids, np.arange(len(ids))), gains)
    return centred(sum(gains[term.gain] * term.vectors @ term.table.T for term in terms))


def centred(logits):
    return logits - logits.mean(axis=1, keepdims=True)


@pytest.mark.parametrize("name", GAINS)
def test_each_term_is_what_its_lowered_weights_add(corpus, solved, name):
    (circuit, solution), ids = solved, prompt_of(corpus)
    gains = circuit.first_gains
    moved = {**gains, name: gains[name] + 0.5}
    expected = by_terms(circuit, solution, moved, ids) - by_terms(circuit, solution, gains, ids)
    before, after = (centred(Forward(lower(circuit, solution, g)).logits(ids)) for g in (gains, moved))
    assert np.abs(expected).max() > 0.02
    np.testing.assert_allclose(after - before, expected, atol=0.03 * np.abs(expected).max())


def test_the_stored_model_computes_the_sum_of_the_terms(corpus, solved):
    (circuit, solution), ids = solved, prompt_of(corpus)
    stored = decode(encode(lower(circuit, solution, circuit.first_gains)))
    gaps = centred(Forward(stored).logits(ids)) - by_terms(circuit, solution, circuit.first_gains, ids)
    assert np.sqrt(np.mean(gaps**2)) < 0.1


def test_a_start_token_inside_the_ids_opens_a_prompt_of_its_own(corpus, solved):
    (circuit, solution), ids = solved, prompt_of(corpus)[:40]
    packed = by_terms(circuit, solution, circuit.first_gains, np.tile(ids, 2))
    np.testing.assert_allclose(packed[40:], packed[:40], atol=1e-3)


def test_a_circuit_derives_its_layout_from_its_list(corpus, solved):
    (whole, solution), ids = solved, prompt_of(corpus)
    plain = circuit_of(whole.blocks[:1], solution.shape)
    model = lower(plain, solution, plain.first_gains)
    assert len(model.blocks) == 1 and "induction" not in plain.gains
    expected = by_terms(plain, solution, plain.first_gains, ids)
    np.testing.assert_allclose(centred(Forward(model).logits(ids)), expected, atol=0.1)


def test_a_circuit_checks_what_it_assumes():
    shape = SHAPES["usual"]
    first, second = text_circuit(shape).blocks
    twin = copy(next(part for part in second if part.name == "long match"))
    with pytest.raises(ValueError, match="share the name identity"):
        circuit_of([(Identity(), *first), second], shape)
    with pytest.raises(ValueError, match="a head follows the neurons"):
        circuit_of([first, second[::-1]], shape)
    with pytest.raises(ValueError, match="no subspace copy"):
        circuit_of([first, second], replace(shape, copy_width=0))
    twin.name = "twin"
    with pytest.raises(ValueError, match=r"declare the gain long match.*alone may write copy and match"):
        circuit_of([first, (twin, *second)], shape)


def test_the_planned_bytes_are_those_of_the_tensors(corpus, solved):
    circuit, solution = solved
    stored = encode(lower(circuit, solution, circuit.first_gains)).tensors.values()
    assert circuit.weight_bytes(len(corpus.vocabulary), Options().attention) == sum(
        t.data.nbytes for t in stored
    )


def test_the_fit_trusts_induction_more_on_text_that_repeats(corpus, solved):
    circuit, solution = solved
    noise = np.random.default_rng(0).choice(np.unique(corpus.ids), (8, 256))
    fresh, repeating = (
        fit_gains(circuit, sampled_batches(circuit, solution, runs), circuit.first_gains)
        for runs in (list(noise), [np.tile(run[:32], 8) for run in noise])
    )
    assert repeating["induction"] + repeating["long match"] > fresh["induction"] + fresh["long match"] + 3
    assert all(fresh[name] >= declared.floor for name, declared in circuit.gains.items())


@pytest.mark.parametrize("tokens", [3000, 190_000])
def test_ids_are_distinct_and_of_one_weight(tokens):
    codes = id_codes(tokens)
    assert (codes.sum(axis=1) == codes.shape[1] / 2).all()
    assert len(np.unique(codes @ 2.0 ** np.arange(codes.shape[1]))) == tokens
