"""Exported folders in transformers, beside the reference."""

import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from click.testing import CliRunner
from prose import prose, random_file, read, saved, stories
from scipy.special import log_softmax
from test_tokenizers import NODES, TEXTS
from transformers import AutoModelForCausalLM, AutoTokenizer, pipeline

import tru_py
from tru_py import Text, TruError
from tru_py.cli.main import tru
from tru_py.huggingface.balancing import balanced
from tru_py.reference.forward import Forward
from tru_py.tokenizing.tokenizer import tokenizer_for
from tru_py.tokenizing.words import escape_name, node_vocabulary

ROOT = Path(__file__).parents[1]
FIRST_RELEASE = ROOT / "fixtures" / "v1"
EXAMPLES = re.findall(r"(?s)```python\n(.*?)```", (ROOT / "docs" / "export.md").read_text("utf-8"))


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    tru_py.compile(Text(stories(60)), path := tmp_path_factory.mktemp("export") / "model.gguf")
    return tru_py.load(path)


@pytest.fixture(params=["compiled", "random", "text", "ct0", "links"])
def model(request, compiled, tmp_path):
    if request.param == "random":
        return tru_py.load(random_file(tmp_path / "random.gguf", compiled.vocabulary))
    return compiled if request.param == "compiled" else tru_py.load(FIRST_RELEASE / f"{request.param}.gguf")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_transformers_gives_the_reference_scores_in_each_float_type(model, tmp_path):
    tru_py.export(model, folder := tmp_path / "model")
    sample = tru_py.generate(model, max_tokens=200, seed=0, temperature=1, ignore_end=True)
    ids = [model.vocabulary.start, *sample.tokens]
    expected = Forward(model).logits(ids)
    np.testing.assert_allclose(Forward(balanced(model)).logits(ids), expected, atol=1e-3)
    for dtype, bound in (("float32", 1e-4), ("bfloat16", 0.02), ("float16", 0.02)):
        network = AutoModelForCausalLM.from_pretrained(folder, dtype=dtype)
        assert network.dtype == getattr(torch, dtype)
        found = network(torch.tensor([ids])).logits[0].detach().double().numpy()
        gaps = (log_softmax(found, axis=1) - log_softmax(expected, axis=1))[range(200), ids[1:]]
        assert abs(gaps.mean()) < bound and np.abs(gaps).max() < 25 * bound


@pytest.mark.parametrize("name", ["bpe", "word", "nodes"])
@pytest.mark.parametrize("corpus", [prose(60), "".join(stories(60))], ids=["marks", "plain"])
def test_the_tokenizer_gives_trus_ids_and_adds_no_token(name, corpus, tmp_path):
    if name == "nodes":
        vocabulary, texts = node_vocabulary(NODES), [" ".join(map(escape_name, NODES)), "7 zzz\n007"]
    else:
        vocabulary, texts = read(saved(tmp_path / "a.txt", corpus), tokenizer=name).data.vocabulary, TEXTS
    tru_py.export(random_file(tmp_path / "a.gguf", vocabulary), tmp_path / "model")
    ours, theirs = tokenizer_for(vocabulary), AutoTokenizer.from_pretrained(tmp_path / "model")
    assert len(theirs) == len(vocabulary)
    assert (theirs.bos_token_id, theirs.eos_token_id) == (vocabulary.start, vocabulary.end)
    for text in texts:
        text = text.replace("▁<|", "▁ <|")  # transformers finds a word model's end token by its stored name
        assert theirs(text).input_ids == [vocabulary.start, *ours.encode(text)], repr(text)
    if name != "nodes":
        ids = ours.prompt(stories(1)[0]).tolist()
        assert theirs.decode(ids, skip_special_tokens=True) == " " * (name == "word") + ours.decode(ids)
    chat = theirs.apply_chat_template([{"role": "user", "content": texts[0]}], return_dict=True)
    assert chat["input_ids"] == theirs(texts[0]).input_ids
    opening = json.loads((tmp_path / "model" / "tokenizer.json").read_text())["post_processor"]
    assert opening["single"][0]["SpecialToken"]["id"] == theirs.bos_token


def test_a_pipeline_spaces_its_words_and_a_batch_equals_its_prompts(tmp_path):
    tru_py.compile(Text(stories(60)), tmp_path / "a.gguf", tokenizer="word")
    tru_py.export(tmp_path / "a.gguf", folder := tmp_path / "model")
    writer, prompts = (
        pipeline("text-generation", str(folder)),
        ["Ada carried", "At the mill, Gus asked about"],
    )
    options = {"max_new_tokens": 2, "do_sample": False, "repetition_penalty": 1.0}
    alone = [writer(prompt, **options)[0]["generated_text"] for prompt in prompts]
    assert all(text.startswith(f"{prompt} the ") for text, prompt in zip(alone, prompts, strict=True))
    tokenizer = AutoTokenizer.from_pretrained(folder)
    ids = writer.model.generate(**tokenizer(prompts, padding=True, return_tensors="pt"), **options)
    assert [text.strip() for text in tokenizer.batch_decode(ids, skip_special_tokens=True)] == alone


def test_the_documented_examples_run_and_trainer_lowers_the_test_loss(compiled, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tru_py.export(compiled, "model")
    for name, seed, count in (("new.txt", 1, 60), ("test.txt", 2, 10)):
        saved(tmp_path / name, "".join(stories(count, seed)).replace(" the ", " a "))
    loading, training = {}, {}
    exec(EXAMPLES[0], loading)
    assert loading["ids"].shape[1] > len(tokenizer_for(compiled.vocabulary).prompt("Once upon a time"))
    exec(EXAMPLES[1], training)
    assert training["after"] < training["before"] - 0.01
    assert (tmp_path / "tuned" / "model.safetensors").is_file()


def test_only_an_earlier_export_is_replaced(compiled, tmp_path):
    arguments = ["export", str(FIRST_RELEASE / "ct0.gguf"), "--json", "-o"]
    tru_py.export(compiled, folder := tmp_path / "model")
    files = json.loads(CliRunner().invoke(tru, [*arguments, str(folder)]).stdout)["files"]
    assert files == {name: len(data) for name, data in contents(folder).items()}
    network = AutoModelForCausalLM.from_pretrained(folder)
    assert network.config.vocab_size != len(compiled.vocabulary)

    network.save_pretrained(theirs := tmp_path / "theirs")
    notes = saved(tmp_path / "notes" / "config.json", "{}")
    before = contents(theirs), contents(notes.parent)
    for output, message in [
        (theirs, "is not the weights that tru export wrote"),
        (notes.parent, "holds other files"),
        (notes, "is not a folder"),
        (tmp_path / "a" / "b", "cannot write"),
    ]:
        result = CliRunner().invoke(tru, [*arguments, str(output)])
        assert result.exit_code == 2 and message in result.stderr
    assert before == (contents(theirs), contents(notes.parent))


def test_a_failed_export_leaves_what_was_there(compiled, tmp_path):
    tru_py.export(FIRST_RELEASE / "ct0.gguf", old := tmp_path / "old")
    before, damaged = contents(old), replace(compiled, unembedding=compiled.unembedding * np.nan)
    for model, message in [(damaged, "not finite"), (FIRST_RELEASE / "clifford-trained.gguf", "Clifford")]:
        for folder in (old, tmp_path / "new"):
            with pytest.raises(TruError, match=message):
                tru_py.export(model, folder)
    assert contents(old) == before and list(tmp_path.iterdir()) == [old]
