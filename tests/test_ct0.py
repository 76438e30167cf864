import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from graphs_ct0 import dense_graphs, graphs, links_of, random_links
from hypothesis import given
from prose import prose, read, saved

import tru_py
from tru_py.certification.heads import asymmetry
from tru_py.core.options import Options
from tru_py.passes.ct0 import attention, ingest, mix
from tru_py.passes.ct0 import recipe as ct0
from tru_py.passes.ct0.diameter import MAX_DIAMETER, diameter
from tru_py.passes.ct0.padding import pad
from tru_py.passes.ct0.recipe import Variant, compile_graph, compile_stream, factorise, stack
from tru_py.passes.ct0.rope import back_mass
from tru_py.reference.forward import Forward
from tru_py.runtime import llama_cpp
from tru_py.tokenizing.tokenizer import tokenizer_for


def factorised(links, width=64):
    return factorise(ingest.ingest(links.summed()), links.vocabulary, width)


def prompt(model, length=12):
    return np.random.default_rng(0).integers(len(model.embedding), size=length)


@given(graphs)
def test_values_are_copied_and_written_with_the_gain(links):
    compiled = compile_graph(links, Options("ct0"))
    model, spectrum = compiled.model, compiled.figures["spine"]["spectrum"]
    gain = np.clip(1 + np.log2(spectrum[0] / spectrum[-1]), 1, 64)
    assert model.width % 32 == 0 and model.unembedding is None and not model.vocabulary.adds_start
    for block in model.blocks:
        assert np.array_equal(block.value, np.eye(model.width))
        assert np.allclose(block.output, gain * np.eye(model.width), rtol=1e-4)


@given(dense_graphs)
def test_attention_is_asymmetric_on_directed_input_and_only_there(links):
    assert asymmetry(stack(factorised(links)).model, 0, 0) > 1e-3
    ends = np.append(links.sources, links.targets), np.append(links.targets, links.sources)
    both = replace(links, sources=ends[0], targets=ends[1], weights=np.tile(links.weights, 2))
    assert asymmetry(stack(factorised(both)).model, 0, 0) < 1e-9


def dense_projection(made, length):
    walks = np.linalg.matrix_power(made.graph.adjacency.toarray(), length).T
    rows = made.alone.embedding[made.graph.tokens]
    return rows.T @ (walks - np.diag(np.diag(walks))) @ rows, np.abs(rows.T @ walks @ rows).max()


@given(graphs)
def test_projections_are_their_dense_formula(links):
    made, lengths = factorised(links), [1, 2, 3, 6, 7]
    found = attention.projections(made.graph, made.alone.embedding, lengths)
    for length, form in zip(lengths, found, strict=True):
        expected, scale = dense_projection(made, length)
        query, key = attention.query_and_key(form)
        assert np.abs(query.T @ key - expected).max() <= 1e-8 * scale + 1e-30


def test_the_estimated_diagonal_is_close_on_a_large_graph(monkeypatch):
    monkeypatch.setattr(mix, "F64_NODES", 0)
    made = factorised(random_links(800, 4000), 16)
    for length, form in zip(
        [1, 4, 25], attention.projections(made.graph, made.alone.embedding, [1, 4, 25]), strict=True
    ):
        expected, _ = dense_projection(made, length)
        assert np.linalg.norm(form - expected) < 0.02 * np.linalg.norm(expected)


@given(graphs)
def test_padding_leaves_the_logits_unchanged(links):
    model = stack(factorised(links)).model
    padded, ids = pad(model), prompt(model)
    assert padded.rope_theta < 1e13
    assert np.allclose(Forward(padded).logits(ids), Forward(model).logits(ids), atol=1e-8)


@given(graphs)
def test_the_forward_is_causal(links):
    forward = Forward(stack(factorised(links)).model)
    ids = prompt(forward.model)
    assert np.allclose(forward.logits(ids)[:5], forward.logits(ids[:5]), atol=1e-10)


def cycle_back_mass(**switches):
    """On the links of a ring, where each token has exactly one predecessor."""
    made = factorised(links_of([(node, (node + 1) % 20) for node in range(20)]))
    model = stack(made, Variant(long_walks=False, **switches)).model
    return back_mass(replace(model, blocks=model.blocks[:1]), made.graph.sample(), rotation=False)


def test_the_query_retrieves_its_predecessor_and_not_itself():
    assert cycle_back_mass() > 0.95
    assert cycle_back_mass(directed=False) < 0.05


def test_scores_need_their_own_gain():
    made = factorised(random_links(300, 600))
    links = made.graph.sample()
    assert back_mass(stack(made, Variant(score_gain=False)).model, links) == pytest.approx(0.5, abs=0.02)
    assert abs(back_mass(stack(made).model, links) - 0.5) > 0.1


def test_raw_counts_do_not_swamp_the_residual():
    links = random_links(30, 200)
    models = [stack(factorised(replace(links, weights=links.weights * scale))).model for scale in (1, 2**40)]
    assert np.array_equal(*(Forward(model).logits(prompt(model)) for model in models))


def test_a_long_chain_costs_no_more_steps_than_the_cap():
    chain = ingest.ingest(links_of([(node, node + 1) for node in range(5000)]).summed())
    assert diameter(chain.adjacency) == MAX_DIAMETER
    assert diameter(chain.adjacency[:8, :8]) == 7


def test_text_links_adjacent_tokens_within_a_line(tmp_path, monkeypatch):
    monkeypatch.setattr(ingest, "_SHARD", 3)
    corpus = read(saved(tmp_path / "a.txt", "a b a b\nc a\nd\n<|endoftext|>b c"), tokenizer="word").data
    graph = ingest.ingest(ingest.within_lines(ingest.adjacent_pairs(corpus), corpus))
    names, cells = (
        [tokenizer_for(corpus.vocabulary).label(token) for token in graph.tokens],
        graph.adjacency.todok(),
    )
    assert {names[s] + names[t]: w for (s, t), w in cells.items()} == {
        "ab": 1,
        "ba": 0.5,
        "ca": 0.5,
        "bc": 0.5,
    }


def test_text_with_no_pair_is_refused(tmp_path):
    with pytest.raises(tru_py.TruError, match="no line of the input holds two"):
        tru_py.compile(
            saved(tmp_path / "a.txt", "a\nb\n"), tmp_path / "m.gguf", recipe="ct0", tokenizer="word"
        )


def test_the_held_back_model_has_not_seen_the_held_back_text(tmp_path, monkeypatch):
    words = [f"w{index}" for index in range(400)]  # each pair occurs once
    corpus, seen = read(saved(tmp_path / "a.txt", " ".join(words)), tokenizer="word").data, []
    monkeypatch.setattr(ct0, "stream_scores", lambda *given: seen.extend(given) or ())
    compile_stream(corpus, Options("ct0"))
    model, pairs, (run,) = seen
    assert pairs.min() == 0 and not pairs[run[:-1], run[1:]].any() and not model.embedding[run[:-1]].any()


def test_a_graph_records_the_spines_auc_beside_the_files_own():
    scores = {score.measure: score for score in compile_graph(random_links(200, 3000), Options("ct0")).scores}
    assert scores["spine_auc"].value > 0.55 and scores["spine_auc"].value != scores["auc"].value
    assert scores["mrr"].baselines.keys() == {"counts", "popularity"}


@pytest.mark.parametrize("kind", ["dot", "clifford"])
def test_size_caps_the_file_and_names_the_least(tmp_path, kind):
    text, output = saved(tmp_path / "a.txt", prose(40)), tmp_path / "m.gguf"
    options = {"recipe": "ct0", "attention": kind}
    with pytest.raises(tru_py.TruError, match="the least is") as refusal:
        tru_py.compile(text, output, size="10kB", **options)
    least = str(refusal.value).split()[-1]
    summary = tru_py.compile(text, output, size=least, **options)
    assert summary.shape["width"] == 32 and summary.bytes <= 1000 * int(least[:-2])
    assert tru_py.compile(text, output, **options).shape["width"] == 64


def test_llama_cpp_agrees_on_a_padded_model(tmp_path):
    pairs = np.random.default_rng(0).integers(30, size=(300, 2))
    table = saved(tmp_path / "g.csv", "source,target\n" + "".join(f"a{s},a{t}\n" for s, t in pairs))
    tru_py.compile(table, output := tmp_path / "g.gguf", recipe="ct0")
    ids = prompt(model := tru_py.load(output), 96)
    assert np.abs(llama_cpp.logits(output, [ids], exact=True)[0] - Forward(model).logits(ids)).max() < 1e-3


REPEATED = """
import sys, networkx as nx, tru_py
stars = nx.disjoint_union(nx.star_graph(400), nx.star_graph(400))
for index, graph in enumerate([nx.cycle_graph(12, nx.DiGraph), nx.cycle_graph(700, nx.DiGraph), stars]):
    tru_py.compile(graph, f"{sys.argv[1]}/{index}.gguf", recipe="ct0")
"""


def test_repeated_singular_values_give_the_same_bytes_in_fresh_processes(tmp_path):
    written = []
    for threads in "13":
        (folder := tmp_path / threads).mkdir()
        names = ("NUMBA_NUM_THREADS", "OPENBLAS_NUM_THREADS", "PYTHONHASHSEED")
        subprocess.run(
            [sys.executable, "-c", REPEATED, folder],
            env=os.environ | dict.fromkeys(names, threads),
            check=True,
        )
        written.append([path.read_bytes() for path in sorted(folder.iterdir())])
    assert len(written[0]) == 3 and written[0] == written[1]
