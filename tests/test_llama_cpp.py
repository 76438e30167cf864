"""Compiled models in a real llama.cpp, beside the f64 reference."""

import numpy as np
import pytest
from prose import prose, saved
from scipy.special import log_softmax

import tru_py
from tru_py.core.errors import TruError
from tru_py.reference.forward import Forward
from tru_py.runtime import installed, llama_cpp
from tru_py.tokenizing.tokenizer import tokenizer_for
from tru_py.tokenizing.words import node_names

KINDS = [("predictive", "bpe"), ("predictive", "word"), ("ct0", "bpe")]
UNSEEN = prose(150, seed=1)


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return saved(tmp_path_factory.mktemp("corpus") / "stories.txt", prose(300))


@pytest.fixture(scope="module", params=["predictive", "ct0"])
def default_file(request, corpus):
    tru_py.compile(corpus, path := corpus.with_name(f"{request.param}.gguf"), recipe=request.param)
    return path


def perplexity(logits, ids):
    assert np.isfinite(logits).all()
    return np.exp(-log_softmax(logits[:-1].astype(float), axis=1)[np.arange(len(ids) - 1), ids[1:]].mean())


@pytest.mark.parametrize(("recipe", "tokenizer"), KINDS)
def test_f32_logits_agree(recipe, tokenizer, corpus, tmp_path):
    tru_py.compile(
        corpus, path := tmp_path / "model.gguf", recipe=recipe, tokenizer=tokenizer, precision="f32"
    )
    model = tru_py.load(path)
    ids = tokenizer_for(model.vocabulary).prompt(UNSEEN)[:128]
    expected = Forward(model).logits(ids)
    assert np.ptp(expected) > 0.1
    for stepwise in (False, True):
        [found] = llama_cpp.logits(path, [ids], stepwise, exact=True)
        assert np.abs(found - expected).max() < 1e-3


def test_the_default_file_holds_over_its_whole_context(default_file):
    model = tru_py.load(default_file)
    ids = tokenizer_for(model.vocabulary).prompt(UNSEEN)[: model.context_length]
    assert len(ids) == model.context_length
    expected = perplexity(Forward(model).logits(ids), ids)
    for stepwise in (False, True):
        [found] = llama_cpp.logits(default_file, [ids], stepwise)
        assert perplexity(found, ids) == pytest.approx(expected, rel=0.01)


def test_one_token_over_and_over_stays_finite(default_file):
    """The worst case for flash attention, whose f16 sum of values then has nothing to cancel it."""
    model = tru_py.load(default_file)
    ids = np.resize(tokenizer_for(model.vocabulary).encode(" kite"), model.context_length)
    assert np.isfinite(llama_cpp.logits(default_file, [ids], stepwise=True)[0]).all()


@pytest.mark.parametrize(("kind", "allowed"), [("Q8_0", 1.02), ("Q4_K_M", 1.05)])
def test_a_quantised_copy_costs_little(default_file, tmp_path, kind, allowed):
    copy = tmp_path / "copy.gguf"
    installed.run([installed.program("llama-quantize"), "--allow-requantize", default_file, copy, kind, 1])
    ids = tokenizer_for(tru_py.load(copy).vocabulary).prompt(UNSEEN)[:512]
    expected = perplexity(Forward(tru_py.load(default_file)).logits(ids), ids)
    for stepwise in (False, True):
        assert perplexity(llama_cpp.logits(copy, [ids], stepwise)[0], ids) < allowed * expected


def test_llama_perplexity_gives_trus_figure(default_file, tmp_path):
    test = saved(tmp_path / "test.txt", prose(30, seed=2))
    expected = tru_py.evaluate_text(default_file, test).scores[0].value
    assert llama_cpp.perplexity(default_file, test) == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize(("recipe", "tokenizer"), KINDS)
@pytest.mark.parametrize(
    "text",
    ["a b c\n" * 100, "a b c " * 100, "one two\nthree four\nfive six\nseven eight\n", "a b", "^" * 100_000],
    ids=["no singletons", "one line", "four lines", "two words", "one long word"],
)
def test_a_degenerate_corpus_gives_a_sound_model(text, recipe, tokenizer, tmp_path):
    tru_py.compile(
        saved(tmp_path / "a.txt", text), path := tmp_path / "a.gguf", recipe=recipe, tokenizer=tokenizer
    )
    assert tru_py.certify(path).holds
    model = tru_py.load(path)
    ids = tokenizer_for(model.vocabulary).prompt(f"{text[:30]}\n😀 unknown\n")
    expected = perplexity(Forward(model).logits(ids), ids)
    assert perplexity(llama_cpp.logits(path, [ids], stepwise=True)[0], ids) == pytest.approx(
        expected, rel=0.2
    )


def test_a_failure_of_llama_cpp_is_one_line(tmp_path, monkeypatch):
    with pytest.raises(TruError, match=r"^llama\.cpp failed: [^\n]*$"):
        llama_cpp.token_ids(saved(tmp_path / "a.gguf", "not a model"), ["a"])
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(TruError, match="not on PATH"):
        llama_cpp.version()


def test_names_of_control_tokens_are_ordinary_nodes(tmp_path):
    names = ["<|tru_end|>", "<PRE>", "a<|tru_start|>"]
    links = saved(tmp_path / "a.csv", "source,target\n{0},{1}\n{1},{2}\n{2},{0}\n".format(*names))
    tru_py.compile(links, path := tmp_path / "a.gguf")
    assert tru_py.certify(path, runtime=True).holds
    assert node_names(tru_py.load(path).vocabulary) == sorted(names)


def test_words_that_look_like_marks_for_infilling_are_printed(tmp_path):
    line = "a <PRE> b <SUF> c <MID> d"
    text = saved(tmp_path / "a.txt", f"{line} <|tru_start|>\n" * 50)
    tru_py.compile(text, path := tmp_path / "a.gguf", tokenizer="word")
    # On a busy machine, llama-completion may exit before its logging thread has printed. llama-cli has none.
    command = [installed.program("llama-cli"), "-m", path, "--single-turn", "--simple-io", "-t", 1, "-p", "a"]
    assert line[2:] in installed.run([*command, "-n", 6, "--temp", 0]).stdout.decode()
    assert tru_py.certify(path, runtime=True).holds


def test_a_failure_whose_log_was_lost_is_run_again(tmp_path):
    script = 'test -e "$0" && echo "error: no such model" >&2; touch "$0"; exit 1'
    with pytest.raises(tru_py.TruError, match="no such model"):
        installed.run(["sh", "-c", script, tmp_path / "ran"])
