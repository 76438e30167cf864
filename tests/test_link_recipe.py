"""The predictive recipe for links, from its passes to llama.cpp."""

import os
import subprocess
import sys

import networkx as nx
import numpy as np
import pytest
from graphs import read, write_messages
from hypothesis import given
from hypothesis import strategies as st
from models import bare_vocabulary
from scipy.special import logsumexp, softmax

import tru_py
from tru_py.core.holdback import split_links
from tru_py.core.known_links import KEY, known_links, with_known_links
from tru_py.core.links import Links
from tru_py.core.options import Options
from tru_py.core.vocabulary import FIRST_WORD, Vocabulary
from tru_py.metrics.scorers import Logits
from tru_py.passes.circuit.lowering import lower
from tru_py.passes.circuit.nodes import NodeShape
from tru_py.passes.common.softmax import SampledBatch, fit_softmax
from tru_py.passes.links.circuit import link_circuit, plan
from tru_py.passes.links.features import snapshot
from tru_py.passes.links.mix import logit_table
from tru_py.passes.links.paths import KINDS, MAX_FAN
from tru_py.passes.links.recipe import solve
from tru_py.passes.links.spine import coded, factorise
from tru_py.reference.forward import Forward
from tru_py.runtime import llama_cpp
from tru_py.tokenizing.words import node_names

NODES = 12
PAIRS = st.lists(st.tuples(*[st.integers(FIRST_WORD, FIRST_WORD + NODES - 1)] * 2), min_size=1, max_size=40)


def links_of(pairs, timed=True, tokens=FIRST_WORD + NODES):
    sources, targets = np.array(pairs).T
    return Links(
        bare_vocabulary(tokens).with_start(True),
        sources,
        targets,
        np.ones(len(pairs)),
        np.arange(len(pairs), dtype=float) if timed else None,
    )


def dense(table):
    return table.prior + table.lifts.toarray() + table.offsets[:, None]


@pytest.fixture(scope="module")
def messages(tmp_path_factory):
    return write_messages(tmp_path_factory.mktemp("links") / "messages.csv")


@given(PAIRS)
def test_paths_agree_with_networkx(pairs):
    graph = nx.Graph(pair for pair in pairs if pair[0] != pair[1])
    sources = np.array(sorted(graph), np.int64)
    cells = snapshot(links_of(pairs)).cells(sources)
    found = {
        (sources[row], target): paths
        for row, target, paths in zip(cells.rows, cells.targets, cells.paths, strict=True)
    }
    near = nx.all_pairs_shortest_path_length(graph, 3)
    assert set(found) == {
        (source, target) for source, targets in near for target in targets if target != source
    }
    for pair, paths in found.items():
        adamic_adar = sum(
            1 / np.log(graph.degree(middle) + 2) for middle in nx.common_neighbors(graph, *pair)
        )
        assert paths[len(KINDS) - 1] == pytest.approx(adamic_adar, rel=1e-5)


@given(PAIRS, st.booleans())
def test_a_row_of_logits_sums_to_its_sources_activity(pairs, timed):
    table = logit_table(snapshot(links_of(pairs, timed)), None)
    assert np.exp(logsumexp(dense(table), axis=1)) == pytest.approx(table.activity, abs=1e-5)


@given(PAIRS)
def test_a_small_graph_is_lowered_exactly(pairs):
    links = links_of(pairs)
    table, (shape, _) = logit_table(snapshot(links), None), plan(links.vocabulary, Options(precision="f32"))
    circuit = link_circuit(links.vocabulary, shape)
    model = lower(circuit, solve(table, None, links.vocabulary, shape), circuit.first_gains)
    logits, others = Logits(model).rows(np.arange(len(table.prior))), ~np.eye(len(table.prior), dtype=bool)
    others[:, :FIRST_WORD] = others[:FIRST_WORD] = False
    gaps = np.ma.array(logits - dense(table), mask=~others)
    assert gaps.ptp(axis=1).max() < 2e-3
    assert softmax(logits, axis=1)[:, :FIRST_WORD].max() < 1e-30


def test_codes_keep_what_the_topics_miss_of_the_likeliest_links(messages):
    links = read(messages).data
    table, nodes = logit_table(snapshot(links), None), links.vocabulary.nodes
    topics, rows = factorise(table, 32), np.r_[nodes]
    likeliest = np.argsort(-dense(table)[nodes], axis=1)[:, :5]

    def error(*sides):
        lifts = sum(side.states @ side.outputs.T for side in sides) - table.lifts.toarray()
        return np.abs(lifts[rows[:, None], likeliest]).mean()

    assert error(topics, coded(table, topics, nodes, NodeShape(32, 96, 0, "f32"))) < 0.3 * error(topics)


def test_a_size_that_holds_too_little_names_one_that_holds_more(tmp_path):
    graph = nx.gnm_random_graph(1500, 9000, seed=0, directed=True)
    (note,) = (n for n in tru_py.compile(graph, tmp_path / "a.gguf", size="1MB").notes if "--size" in n)
    larger = tru_py.compile(graph, tmp_path / "a.gguf", size=note.split("--size ")[1].split()[0])
    assert not any("--size" in note for note in larger.notes)


def test_a_hub_costs_no_more_than_its_links():
    leaves = np.arange(FIRST_WORD + 1, 20_000)
    star = links_of(np.column_stack([leaves, np.full(len(leaves), FIRST_WORD)]), tokens=20_000)
    assert logit_table(snapshot(star), None).lifts.nnz <= (MAX_FAN + 2) * len(leaves)


def test_an_undirected_edge_is_held_back_whole():
    _, held = split_links(read(nx.karate_club_graph()).data)
    assert len(held) == 14
    assert (held.summed() != held.summed().T).nnz == 0


@given(PAIRS)
def test_known_links_come_back(pairs):
    links = links_of(pairs)
    back = known_links(with_known_links(links.vocabulary, links.sources, links.targets))
    assert list(zip(back.sources, back.targets, strict=True)) == sorted(set(pairs))


@pytest.mark.parametrize("entry", ["", "not base64", "eAEBAQD+/wAAAQAB", 7])
def test_damaged_known_links_are_refused(entry):
    with pytest.raises(tru_py.TruError, match="unusable"):
        known_links(Vocabulary({**bare_vocabulary(9).entries, KEY: entry}))


AWKWARD = {
    "one link": "a,b\n",
    "only a self-loop": "a,a\n",
    "one link many times": "a,b\n" * 600,
    "a huge weight": "a,b,1e12\nb,c,1\nc,a,1e-12\na,c,1\n",
    "names like tokens": "<unk>,<s>\n<s>,<0x0A>\na b,a▁b\n007,7\nNA,a b\n</s>,<|endoftext|>\n",
}


@pytest.mark.parametrize("recipe", ["predictive", "ct0"])
@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_graphs_certify_and_stay_finite_in_llama_cpp(tmp_path, case, recipe):
    (tmp_path / "a.csv").write_text(AWKWARD[case])
    tru_py.compile(tmp_path / "a.csv", path := tmp_path / "a.gguf", recipe=recipe)
    assert tru_py.certify(path).holds
    names = node_names(tru_py.load(path).vocabulary)
    assert set(names) == {name for line in AWKWARD[case].splitlines() for name in line.split(",")[:2]}
    ids = FIRST_WORD + np.arange(40) % len(names)
    for stepwise in (False, True) if "weight" in case else (True,):
        assert np.isfinite(llama_cpp.logits(path, [ids], stepwise=stepwise)[0]).all()


@pytest.mark.parametrize(
    ("options", "exact", "tolerance"),
    [({"precision": "f32"}, True, 1e-3), ({}, False, 0.25), ({"size": "400KB"}, False, 0.5)],
)
def test_llama_cpp_gives_the_reference_logits_for_a_name(messages, tmp_path, options, exact, tolerance):
    tru_py.compile(messages, path := tmp_path / "a.gguf", **options)
    model = tru_py.load(path)
    (prompt,) = llama_cpp.token_ids(path, ["p17"])
    assert node_names(model.vocabulary)[prompt[-1] - FIRST_WORD] == "p17"
    ids = np.append(prompt, FIRST_WORD + np.arange(64))
    (theirs,) = llama_cpp.logits(path, [ids], stepwise=True, exact=exact)
    nodes = slice(0 if exact else FIRST_WORD, None)
    assert np.abs(theirs - Forward(model).logits(ids))[:, nodes].max() < tolerance
    assert theirs.argmax(axis=1).min() >= FIRST_WORD


def test_size_caps_the_file_and_a_refusal_names_the_least(messages, tmp_path):
    with pytest.raises(tru_py.TruError, match=r"the least is \d+kB") as refusal:
        tru_py.compile(messages, tmp_path / "a.gguf", size="10KB")
    least = int(str(refusal.value).split()[-1].removesuffix("kB")) * 1000
    for size in (least, 3 * least):
        assert tru_py.compile(messages, tmp_path / "a.gguf", size=size).bytes <= size


def test_a_ring_and_twin_stars_give_the_same_bytes_in_fresh_processes(tmp_path):
    ring = "".join(f"r{node},r{(node + 1) % 600}\n" for node in range(600))
    stars = "".join(f"{hub},{hub}{leaf}\n" for hub in "ab" for leaf in range(50))
    (tmp_path / "a.csv").write_text(ring + stars)
    for threads in "13":
        code = f"import tru_py; tru_py.compile('a.csv', '{threads}.gguf', size='900KB')"
        settings = dict.fromkeys(("NUMBA_NUM_THREADS", "POLARS_MAX_THREADS", "PYTHONHASHSEED"), threads)
        subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=os.environ | settings, check=True)
    assert (tmp_path / "1.gguf").read_bytes() == (tmp_path / "3.gguf").read_bytes()


def test_without_times_a_nodes_own_links_are_still_suggested(tmp_path):
    tru_py.compile(nx.cycle_graph(400, nx.DiGraph), tmp_path / "a.gguf")
    assert tru_py.suggest(tmp_path / "a.gguf", "7", k=1)[0].targets[0].target == "8"


def test_a_fit_finds_a_rare_feature_among_very_many_candidates():
    """Each row has its answer, a rival with the feature, and the rest. Half of the answers have it too."""
    rows, labels = np.repeat(np.arange(2000), 3), np.tile([1.0, 0.0, 0.0], 2000)
    features = np.tile([1, 1, 0, 0, 1, 0], 1000).astype(np.float32)[:, None]
    batch = SampledBatch(features, rows, labels, np.tile([0, 0, np.log(1e7)], 2000))
    assert fit_softmax([batch], np.ones(1), np.zeros(1), np.zeros(1), 1e-3)[0] > 14
