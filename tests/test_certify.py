import getpass
import json
import subprocess
from collections import defaultdict

import networkx as nx
import numpy as np
import pytest
from certified import input_file, model_file, opened, renewed, report_on, row, with_record, with_weights
from click.testing import CliRunner
from graphs_ct0 import graphs
from hypothesis import given, settings
from models import random_model
from prose import prose, read, saved

import tru_py
from tru_py.certification import probe_sampling
from tru_py.certification.build import certified
from tru_py.certification.certificate import stored_certificate
from tru_py.cli.main import tru
from tru_py.compiler import run_recipe
from tru_py.core.input import Input
from tru_py.core.options import Options
from tru_py.runtime import llama_cpp
from tru_py.runtime.installed import program
from tru_py.storage import keys
from tru_py.storage.container import Container, write_container
from tru_py.storage.llama import decode, encode, overhead
from tru_py.storage.parser import read_container

recipes = pytest.mark.parametrize("recipe", ["ct0", "predictive"])
kinds = pytest.mark.parametrize("kind", ["text", "links"])


def certify(*arguments):
    return CliRunner().invoke(tru, ["certify", *map(str, arguments)])


@recipes
@kinds
def test_a_fresh_model_holds_in_llama_cpp_too(recipe, kind):
    done = certify(model_file(recipe, kind), "--runtime", "--json")
    verdicts = {check["predicate"]: check["verdict"] for check in json.loads(done.stdout)["checks"]}
    assert done.exit_code == 0 and verdicts["input"] == "recorded"
    assert {verdicts[name] for name in ("probes", "runtime ids", "runtime batched", "runtime stepwise")} == {
        "holds"
    }


def test_runtime_rows_fail_when_llama_cpp_differs(monkeypatch):
    logits = llama_cpp.logits
    monkeypatch.setattr(llama_cpp, "token_ids", lambda _, texts: [np.array([7])] * len(texts))
    monkeypatch.setattr(llama_cpp, "logits", lambda *given, **how: [logits(*given, **how)[0] * 1.5])
    failed = tru_py.certify(model_file("ct0"), runtime=True).failed()
    assert failed == ["runtime ids", "runtime logits", "runtime batched", "runtime stepwise"]


def test_runtime_without_llama_cpp_is_an_unusable_call(monkeypatch, tmp_path):
    path = model_file("ct0")
    monkeypatch.setenv("PATH", str(tmp_path))
    done = certify(path, "--runtime")
    assert done.exit_code == 2 and "install llama.cpp" in done.stderr


@recipes
@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("a.txt", "a b", {"tokenizer": "word"}),
        ("a.txt", "a b c " * 100, {"tokenizer": "word"}),
        ("a.txt", "one line\ntwo lines\nthree\nfour lines here\n", {}),
        ("a.txt", prose(8), {"attention": "clifford"}),
        ("a.txt", prose(8), {"attention": "rotor"}),
        ("a.txt", "a b c\nb c d\nc a\n", {"format": "walks"}),
        ("g.csv", "source,target\na,b\n", {}),
        ("g.csv", "source,target\na,a\n", {}),
        ("g.csv", "source,target,weight\na,b,1e12\nb,c,1\nc,a,1e-12\n", {}),
    ],
    ids=range(9),
)
def test_awkward_inputs_give_models_that_hold(tmp_path, recipe, name, content, options):
    tru_py.compile(saved(tmp_path / name, content), tmp_path / "m.gguf", recipe=recipe, **options)
    assert tru_py.certify(tmp_path / "m.gguf").failed() == []


@settings(max_examples=15)
@given(graphs)
def test_ct0_of_any_graph_holds(links):
    options = Options("ct0")
    assert (
        report_on(
            certified(run_recipe("links", links, options), Input("links", links, "", {}), options).container
        ).failed()
        == []
    )


def test_asymmetry_does_not_apply_to_an_undirected_graph(tmp_path):
    tru_py.compile(nx.karate_club_graph(), tmp_path / "g.gguf", recipe="ct0")
    check = row(tru_py.certify(tmp_path / "g.gguf"), "QKᵀ asymmetry")
    assert check.verdict == "not applicable" and "undirected" in check.note


@recipes
@kinds
def test_the_certificate_fits_its_reserve_and_names_no_place(recipe, kind):
    container, path = opened(recipe, kind), model_file(recipe, kind)
    weights = sum(tensor.data.size for tensor in container.tensors.values())
    assert path.stat().st_size - weights < overhead(decode(container).vocabulary) - 20_000
    text = container.entries[keys.CERTIFICATE]
    assert not any(
        word in text for word in (path.parent.name, input_file(kind).name, f'"{getpass.getuser()}"')
    )
    certificate = stored_certificate(container)
    assert certificate.rebuilt_on_everything and certificate.options["recipe"] == recipe
    assert all(score.baselines and "the rest" in score.data for score in certificate.scores)


def test_probes_are_ambiguous_after_one_token_and_resolved_by_two():
    ids, followers = read(input_file("text")).data.ids.tolist(), defaultdict(set)
    for first, last, answer in zip(ids, ids[1:], ids[2:], strict=False):
        followers[last].add(answer)
        followers[first, last].add(answer)
    probes = stored_certificate(opened("ct0")).probes
    assert len(probes) == 32
    for probe in probes:
        assert followers[tuple(probe.context)] == {probe.answer} and len(followers[probe.context[1]]) > 1


def test_a_long_stream_is_sampled(monkeypatch):
    monkeypatch.setattr(probe_sampling, "SAMPLE", 1600)
    corpus = read(input_file("text")).data
    drawn, triples = (
        probe_sampling.corpus_probes(corpus),
        np.lib.stride_tricks.sliding_window_view(corpus.ids, 3).tolist(),
    )
    assert "a sample of 1,600" in drawn.source and all(phrase in triples for phrase in drawn.phrases.tolist())


@recipes
def test_one_flipped_bit_gives_exit_1(tmp_path, recipe):
    content = bytearray(model_file(recipe).read_bytes())
    content[-100] ^= 1
    done = certify(saved(tmp_path / "m.gguf", bytes(content)))
    assert done.exit_code == 1 and "The certificate fails: tensor digests" in done.stdout


def test_unusable_files_give_exit_2_and_one_line(tmp_path):
    content = model_file("ct0").read_bytes()
    write_container(Container({"general.architecture": "llama"}, {}), tmp_path / "stranger")
    write_container(encode(random_model()), tmp_path / "bare")
    cases = {
        saved(tmp_path / "cut", content[:-1000]): "truncated",
        saved(tmp_path / "text", "hello"): "not a GGUF",
        tmp_path / "stranger": "tru did not make it",
        tmp_path / "bare": "certificate is missing",
        tmp_path / "absent": "cannot read",
    }
    for path, cause in cases.items():
        done = certify(path)
        assert done.exit_code == 2 and cause in done.stderr and done.stderr.count("\n") == 1


@recipes
@kinds
def test_a_quantised_copy_is_derived_and_its_drift_reported(tmp_path, recipe, kind):
    files = model_file(recipe, kind), tmp_path / "q.gguf"
    command = [program("llama-quantize"), "--allow-requantize", *files, "Q8_0", "1"]
    subprocess.run(command, check=True, capture_output=True)
    report = tru_py.certify(tmp_path / "q.gguf")
    assert report.derived and report.holds and row(report, "tensor digests").verdict == "derived"
    assert 0 <= row(report, "probes").value < 0.25 and "nats" in row(report, "probes").note
    copy = read_container(tmp_path / "q.gguf")
    assert (
        "probes"
        in report_on(with_weights(copy, "token_embd.weight", np.random.default_rng(0).shuffle)).failed()
    )


def test_data_scores_other_text(tmp_path):
    other = saved(tmp_path / "b.txt", prose(5, seed=1))
    check = row(tru_py.certify(model_file("predictive"), data=other), "perplexity")
    assert check.verdict == "measured" and "own input" not in check.note
    assert check.value == tru_py.evaluate_text(model_file("predictive"), other).scores[0].value


def test_data_scores_each_walk_alone(tmp_path):
    walks = saved(tmp_path / "walks.txt", "a x b\nc x d\n" * 60)
    tru_py.compile(walks, tmp_path / "m.gguf", format="walks")
    check = row(tru_py.certify(tmp_path / "m.gguf", data=saved(tmp_path / "w", "c x d new\na x b\n")), "mrr")
    assert check.value == 1 and "on 4 steps" in check.note and "embedding alone 0.875" in check.note
    with pytest.raises(tru_py.TruError, match="no step between two nodes"):
        tru_py.certify(tmp_path / "m.gguf", data=input_file("text"))


@recipes
def test_data_measures_a_graphs_held_back_scores_again(tmp_path, recipe):
    report = tru_py.certify(model_file(recipe, "links"), data=input_file("links"))
    assert (
        report.holds and row(report, "held-back auc").value < 1e-6 and "own input" in row(report, "auc").note
    )

    def boast(record):
        next(score for score in record["scores"] if score["measure"] == "mrr")["value"] += 0.1

    write_container(renewed(with_record(opened(recipe, "links"), boast)), tmp_path / "m.gguf")
    assert tru_py.certify(tmp_path / "m.gguf", data=input_file("links")).failed() == ["held-back mrr"]
