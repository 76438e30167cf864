"""The circuit that links and histories share: its terms, its weights and the quick forward agree."""

from dataclasses import replace

import numpy as np
import pytest
from graphs import read, write_messages
from shoppers import baskets, saved

from tru_py.core.marks import ACTIVE, DISLIKED, FROM, TO, marks_of, with_marks
from tru_py.core.prefixes import Prefixes
from tru_py.passes.circuit.lowering import lower
from tru_py.passes.circuit.nodes import NodeShape
from tru_py.passes.circuit.power_law import PowerLaw
from tru_py.passes.circuit.queries import Queries
from tru_py.passes.histories import recipe as histories
from tru_py.passes.histories.circuit import history_circuit
from tru_py.passes.histories.ingest import ingest
from tru_py.passes.histories.topics import factorise
from tru_py.passes.histories.weights import first_mixes
from tru_py.passes.links import recipe as links
from tru_py.passes.links import spine
from tru_py.passes.links.circuit import link_circuit
from tru_py.passes.links.features import snapshot
from tru_py.passes.links.mix import logit_table
from tru_py.reference.forward import Forward
from tru_py.reference.last_position import LastPosition

SHAPES = [NodeShape(128, 192, 128, "f32"), NodeShape(32, 32, 32, "f32")]


def of_histories(folder, shape):
    table = read(saved(folder / "a.csv", baskets())).data
    table = replace(table, vocabulary=with_marks(table.vocabulary, (DISLIKED,)))
    counts, mixes = ingest(table), first_mixes(table.habits)
    solution = histories.solve(counts, factorise(counts.together, shape.rank), mixes, shape)
    return history_circuit(table.vocabulary, shape, mixes), solution


def of_links(folder, shape):
    graph = read(write_messages(folder / "a.csv")).data
    graph = replace(graph, vocabulary=with_marks(graph.vocabulary, (TO, FROM, ACTIVE), 8))
    table = logit_table(snapshot(graph), None)
    solution = links.solve(table, spine.factorise(table, shape.rank), graph.vocabulary, shape)
    return link_circuit(graph.vocabulary, shape), solution


@pytest.fixture(
    scope="module", params=[(kind, shape) for kind in (of_histories, of_links) for shape in SHAPES]
)
def solved(request, tmp_path_factory):
    kind, shape = request.param
    return kind(tmp_path_factory.mktemp("nodes"), shape)


def prompts(vocabulary, closed):
    """Marked nodes, then plain ones with an end token among them."""
    rng, nodes, marks = np.random.default_rng(0), np.r_[vocabulary.nodes], [*marks_of(vocabulary).values()]
    found = []
    for marked, plain in ((0, 1), (3, 2), (40, 300)):
        pairs = np.column_stack([rng.choice(marks, marked), rng.choice(nodes, marked)]).ravel()
        rest = np.insert(rng.choice(nodes, plain), plain // 2, [vocabulary.end] * (plain > 2))
        found.append([*pairs, *rest, *[vocabulary.end] * closed])
    return found


@pytest.mark.parametrize("closed", [False, True])
def test_each_term_is_what_its_lowered_weights_add(solved, closed):
    circuit, solution = solved
    vocabulary, first = solution.vocabulary, circuit.first_gains
    asked = prompts(vocabulary, closed)
    terms = circuit.terms(Queries(vocabulary, Prefixes.of(asked), solution), first)
    assert len(terms) >= 4
    for moved in terms:
        gains = {**first, moved.gain: first[moved.gain] + 0.5}
        expected = sum(gains[term.gain] * term.vectors @ term.table.T for term in terms)
        forward = Forward(lower(circuit, solution, gains))
        found = np.array([forward.logits([vocabulary.start, *prompt])[-1] for prompt in asked])
        assert np.ptp((found - expected)[:, vocabulary.nodes], axis=1).max() < 0.01, moved.gain


def test_the_quick_forward_is_the_full_one_and_its_shares_add_up(solved):
    circuit, solution = solved
    model, nodes = lower(circuit, solution, circuit.first_gains), solution.vocabulary.nodes
    last, asked = LastPosition(model), [*prompts(model.vocabulary, False), *prompts(model.vocabulary, True)]
    full = np.array([Forward(model).logits([model.vocabulary.start, *one])[-1] for one in [*asked, []]])
    assert last.is_summed
    np.testing.assert_allclose(last.logits(Prefixes.of([*asked, []]))[:, nodes], full[:, nodes], atol=5e-3)
    rests = [
        logits[nodes] - last.shares(np.array(one), np.r_[nodes]).sum(axis=0)
        for one, logits in zip(asked, full, strict=False)
    ]
    np.testing.assert_allclose(rests[1:3], [rests[0]] * 2, atol=5e-3)
    np.testing.assert_allclose(rests[4:], [rests[3]] * 2, atol=5e-3)


@pytest.mark.parametrize("exponent", [0.4, 1.0])
def test_attention_follows_its_power_law(exponent):
    ages = np.arange(1, 1000)
    weights = PowerLaw(exponent, 128, first=1).weights(ages, np.zeros(len(ages), int))
    assert np.std(np.log(weights * ages**exponent)) < 0.2
