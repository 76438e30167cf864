"""Training that starts from a model."""

import numpy as np
import pytest
import torch
from short_runs import shrink_presets, write_story

import tru_py
from tru_py import TruError
from tru_py.certification.certificate import CHECKSUM, stored_certificate
from tru_py.core.holdback import split_corpus
from tru_py.reading.inputs import read_input
from tru_py.reading.request import Reading
from tru_py.reference.forward import Forward
from tru_py.runtime import llama_cpp
from tru_py.storage.parser import read_container
from tru_py.training.batches import Windows, validation_batches
from tru_py.training.evaluators import Evaluator

IDS = np.random.default_rng(0).integers(4, 25, 32)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    made = tmp_path_factory.mktemp("starts")
    for seed, name in enumerate(("story", "valid", "test")):
        write_story(made / f"{name}.txt", seed)
    for recipe in ("predictive", "ct0"):
        tru_py.compile(made / "story.txt", made / f"{recipe}.gguf", recipe=recipe, tokenizer="word")
    return made


@pytest.fixture(autouse=True)
def inside(folder, monkeypatch):
    shrink_presets(monkeypatch)
    monkeypatch.chdir(folder)


def logits(path):
    return Forward(tru_py.load(path)).logits(IDS)


def perplexity(path):
    return tru_py.evaluate_text(path, "test.txt", window=32).scores[0].value


@pytest.mark.parametrize("start", ["predictive.gguf", "ct0.gguf"])
@pytest.mark.parametrize("attention", [None, "rotor", "clifford"])
def test_with_no_steps_the_logits_are_unchanged(tmp_path, start, attention):
    output = tmp_path / "same.gguf"
    tru_py.train("story.txt", output, init=start, valid="valid.txt", steps=0, attention=attention)
    np.testing.assert_allclose(logits(output), logits(start), atol=1e-6)
    assert tru_py.load(output).is_clifford == (attention == "clifford")


def test_a_tower_improves_a_compiled_model_and_can_be_trained_on(tmp_path):
    first, second = tmp_path / "first.gguf", tmp_path / "second.gguf"
    run = tru_py.train("story.txt", first, init="predictive.gguf", valid="valid.txt", steps=300)
    assert run.method == "tower" and perplexity(first) < 0.97 * perplexity("predictive.gguf")
    assert llama_cpp.perplexity(first, "test.txt", 32) == pytest.approx(perplexity(first), rel=0.01)
    assert tru_py.certify(first).holds
    certificate = stored_certificate(read_container(first))
    assert (certificate.origin, certificate.start.origin) == ("trained", "compiled")
    assert certificate.start.seal == read_container("predictive.gguf").entries[CHECKSUM]

    again = tru_py.train("test.txt", second, init=first, valid="valid.txt", steps=10, rate=1e-4)
    assert again.curve[0][1] == pytest.approx(run.score.value, rel=0.01), "the file is what was validated"
    assert again.curve[-1][1] < 1.01 * run.score.value and again.shape == run.shape
    with pytest.raises(TruError, match="trained on all of this input"):
        tru_py.train("story.txt", second, init=first, steps=1)


def test_all_weights_of_a_ct0_model_train(tmp_path):
    run = tru_py.train("story.txt", tmp_path / "whole.gguf", init="ct0.gguf", steps=60, attention="rotor")
    assert run.method == "whole" and perplexity(run.output) < 0.5 * perplexity("ct0.gguf")
    assert "compiled again without it" in run.score.data and tru_py.certify(run.output).holds


def test_validation_is_on_text_that_the_start_has_not_seen(tmp_path):
    """Random words cannot be predicted, but a compiled model memorises them."""
    random, text, start = np.random.default_rng(0), tmp_path / "noise.txt", tmp_path / "start.gguf"
    text.write_text(" ".join(f"w{word}" for word in random.integers(100, size=1500)))
    tru_py.compile(text, start, tokenizer="word")
    run = tru_py.train(text, tmp_path / "out.gguf", init=start, steps=2)
    assert "compiled again without it" in run.score.data and run.curve[0][1] > 80
    with pytest.raises(TruError, match="made from the --valid file"):
        tru_py.train("story.txt", tmp_path / "out.gguf", init=start, valid=text)
    other = tru_py.train("test.txt", tmp_path / "out.gguf", init="predictive.gguf", steps=0)
    assert other.score.data == "the held-back part of the input"


def test_clifford_attention_compiles_and_stays_clifford(tmp_path):
    for recipe in ("predictive", "ct0"):
        path = tmp_path / f"{recipe}.gguf"
        tru_py.compile("story.txt", path, recipe=recipe, tokenizer="word", attention="clifford")
        assert any(block.wedge.any() for block in tru_py.load(path).blocks) and tru_py.certify(path).holds
        with pytest.raises(TruError, match="cannot become dot"):
            tru_py.train("story.txt", tmp_path / "out.gguf", init=path, attention="dot")
    assert perplexity(tmp_path / "predictive.gguf") == pytest.approx(perplexity("predictive.gguf"), rel=0.01)


@pytest.mark.parametrize("recipe", ["predictive", "ct0"])
def test_compiled_rotor_attention_is_the_clifford_model_in_a_stock_file(tmp_path, recipe):
    for attention in ("rotor", "clifford"):
        options = {"recipe": recipe, "tokenizer": "word", "precision": "f32", "attention": attention}
        tru_py.compile("story.txt", tmp_path / f"{attention}.gguf", **options)
    (theirs,) = llama_cpp.logits(tmp_path / "rotor.gguf", [IDS], exact=True)
    np.testing.assert_allclose(theirs, logits(tmp_path / "clifford.gguf"), atol=2e-3)


def test_a_link_model_learns_from_walks(tmp_path):
    """A walk keeps its stride, which the links alone do not tell."""
    links, walks, start = tmp_path / "links.csv", tmp_path / "walks.csv", tmp_path / "links.gguf"
    links.write_text(
        "source,target\n" + "".join(f"n{n},n{(n + by) % 20}\n" for n in range(20) for by in (1, 7))
    )
    rows = [[f"n{(n + by * step) % 20}" for step in range(6)] for n in range(200) for by in (1, 7)]
    walks.write_text("".join(",".join(row) + "\n" for row in rows))
    tru_py.compile(links, start)
    run = tru_py.train(walks, tmp_path / "first.gguf", init=start, format="walks", steps=40)
    assert run.method == "tower" and run.score.value < 6 < run.curve[0][1]
    again = tru_py.train(walks, tmp_path / "second.gguf", init=run.output, format="walks", steps=0)
    assert again.score.value == pytest.approx(run.score.value, rel=0.02)
    _, held = split_corpus(read_input([walks], Reading("walks"), None, tru_py.load(start).vocabulary).data)
    evaluator = Evaluator(validation_batches(Windows(held, 32)), torch.device("cpu"))
    assert np.exp(evaluator.model_loss(tru_py.load(run.output))) == pytest.approx(run.score.value, rel=0.02)


def test_a_run_says_how_many_words_its_start_does_not_know(tmp_path, monkeypatch):
    shrink_presets(monkeypatch)
    tru_py.compile(write_story(tmp_path / "a.txt", 0), tmp_path / "a.gguf", tokenizer="word")
    (tmp_path / "b.txt").write_text((tmp_path / "a.txt").read_text().replace("w", "v"))
    run = tru_py.train(
        tmp_path / "b.txt", tmp_path / "b.gguf", init=tmp_path / "a.gguf", steps=2, device="cpu"
    )
    assert any("57% of the training words" in note for note in run.notes)
