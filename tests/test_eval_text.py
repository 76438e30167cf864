import json
import math
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from models import random_model
from prose import prose, random_file, read, saved
from scipy.special import log_softmax

import tru_py
from tru_py.cli.main import tru
from tru_py.metrics.text import score_text, windows
from tru_py.reference.forward import Forward
from tru_py.runtime import llama_cpp


@pytest.mark.parametrize(("tokenizer", "adds_start"), [("bpe", True), ("bpe", False), ("word", True)])
def test_the_figure_is_llama_perplexitys(tokenizer, adds_start, tmp_path):
    vocabulary = read(saved(tmp_path / "train.txt", prose(40)), tokenizer=tokenizer).data.vocabulary
    path = random_file(tmp_path / "model.gguf", vocabulary.with_start(adds_start))
    test = saved(tmp_path / "test.txt", prose(16, seed=1))
    found = tru_py.evaluate_text(path, test)
    assert found.positions == "llama-perplexity"
    assert found.scores[0].value == pytest.approx(llama_cpp.perplexity(path, test, found.window), rel=5e-4)


@given(st.integers(2, 100), st.integers(4, 21))
def test_overlapping_windows_score_every_token_once(length, size):
    spans = list(windows(length, size, every_token=True))
    assert [at for span in spans for at in range(span.first, span.stop)] == list(range(1, length))
    assert all(0 <= span.start < span.first and span.stop - span.start <= size for span in spans)


def test_a_short_text_is_scored_whole(tmp_path):
    text = "Zoë mended the kite.\n<|endoftext|>\n"
    corpus = read(saved(tmp_path / "a.txt", text)).data
    model = random_model(corpus.vocabulary)
    logs = log_softmax(Forward(model).logits([corpus.vocabulary.start, *corpus.ids[:-1]]), axis=1)
    nats = -logs[np.arange(len(logs)), corpus.ids].sum()
    expected = [math.exp(nats / len(logs)), nats / math.log(2) / len(text.encode())]
    expected.append(np.mean(logs.argmax(axis=1) == corpus.ids))
    assert [score.value for score in score_text(model, corpus).scores] == pytest.approx(expected)


def test_ties_score_as_chance_and_a_nan_is_an_error(tmp_path):
    corpus = read(saved(tmp_path / "a.txt", prose(2)), tokenizer="word").data
    model, size = random_model(corpus.vocabulary), len(corpus.vocabulary)
    scores = score_text(replace(model, unembedding=0 * model.embedding), corpus).scores
    assert (scores[0].value, scores[2].value) == pytest.approx((size, 1 / size))
    with pytest.raises(tru_py.TruError, match="not finite"):
        score_text(replace(model, unembedding=np.nan * model.embedding), corpus)


def test_the_command_sets_the_model_beside_its_baselines(tmp_path):
    train = saved(tmp_path / "train.txt", "a b c\n" * 100)
    path = random_file(tmp_path / "model.gguf", read(train, tokenizer="word").data.vocabulary)
    command = ["eval", "text", str(path), str(train), "--train", str(train), "--window", "66"]
    perplexity, _, top1 = json.loads(CliRunner().invoke(tru, [*command, "--json"]).stdout)["scores"]
    assert perplexity["baselines"] == pytest.approx({"unigram": 4, "bigram": 1}, rel=0.02)
    assert top1["baselines"] == {"unigram": 0.25, "bigram": 1}
    assert "bigram of --train" in CliRunner().invoke(tru, command).stdout
    assert "window must be" in CliRunner().invoke(tru, [*command, "--window", "9999"]).stderr
