from dataclasses import replace

import numpy as np
import pytest
from prose import prose, read, saved

from tru_py.core.options import Options
from tru_py.passes.sequence import gain
from tru_py.passes.sequence.circuit import Circuit
from tru_py.passes.sequence.identity import id_codes
from tru_py.passes.sequence.lowering import lower
from tru_py.passes.sequence.prompt import Prompt
from tru_py.passes.sequence.shape import Widths
from tru_py.passes.sequence.solving import solve
from tru_py.passes.sequence.text import text_circuit
from tru_py.reference.forward import Forward
from tru_py.storage.llama import decode, encode

CIRCUITS = {
    "usual": text_circuit(Widths(64, 128, 128, 3, 20)).holding(900),
    "deep and narrow": text_circuit(Widths(32, 64, 64, 5, 20)).holding(900),
}
GAINS = list(CIRCUITS["usual"].gains)


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return read(saved(tmp_path_factory.mktemp("components") / "stories.txt", prose(500))).data


@pytest.fixture(scope="module", params=CIRCUITS)
def solved(request, corpus):
    circuit = CIRCUITS[request.param]
    return circuit, solve(corpus, [slice(0, len(corpus.ids))], circuit).solution


def prompt_of(corpus):
    """A passage and its repeat, so that every retrieval head has something to find."""
    return np.concatenate([[corpus.vocabulary.start], corpus.ids[:150], corpus.ids[:100]])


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


def test_a_circuit_derives_its_layout_from_its_list(corpus):
    whole = CIRCUITS["usual"]
    plain = Circuit(whole.blocks[:1], replace(whole.shape, neurons=928))
    solution = solve(corpus, [slice(0, len(corpus.ids))], plain).solution
    model, ids = lower(plain, solution, plain.first_gains), prompt_of(corpus)
    assert len(model.blocks) == 1 and "copy" not in model.anatomy.subspaces
    assert model.width < whole.residual.width and "induction" not in plain.gains
    expected = by_terms(plain, solution, plain.first_gains, ids)
    np.testing.assert_allclose(centred(Forward(model).logits(ids)), expected, atol=0.1)


def test_the_planned_bytes_are_those_of_the_tensors(corpus, solved):
    circuit, solution = solved
    stored = encode(lower(circuit, solution, circuit.first_gains)).tensors.values()
    trimmed = replace(circuit, shape=solution.residual.shape)
    assert trimmed.weight_bytes(len(corpus.vocabulary), Options().attention) == sum(
        t.data.nbytes for t in stored
    )


def test_the_fit_trusts_induction_more_on_text_that_repeats(corpus, solved):
    circuit, solution = solved
    noise = np.random.default_rng(0).choice(np.unique(corpus.ids), (8, 256))
    fresh, repeating = (
        gain.fit_gains(circuit, gain.sampled_batches(circuit, solution, runs), circuit.first_gains)
        for runs in (list(noise), [np.tile(run[:32], 8) for run in noise])
    )
    assert repeating["induction"] + repeating["long match"] > fresh["induction"] + fresh["long match"] + 3
    assert all(fresh[name] >= declared.floor for name, declared in circuit.gains.items())


@pytest.mark.parametrize("tokens", [3000, 190_000])
def test_ids_are_distinct_and_of_one_weight(tokens):
    codes = id_codes(tokens)
    assert (codes.sum(axis=1) == codes.shape[1] / 2).all()
    assert len(np.unique(codes @ 2.0 ** np.arange(codes.shape[1]))) == tokens
