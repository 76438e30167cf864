import json
import random
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from models import random_model
from prose import prose, random_file, read, saved

import tru_py
from tru_py.cli.main import tru
from tru_py.reference.forward import Forward
from tru_py.reference.sampling import Sampling
from tru_py.tokenizing.tokenizer import tokenizer_for
from tru_py.tokenizing.words import node_vocabulary

SHARES = np.array([0.1, 0.5, 0.02, 0.3, 0.08])
NO_FILTER = {"temperature": 1, "top_k": 0, "top_p": 1, "min_p": 0}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("generate")
    corpus = saved(folder / "a.txt", prose(30))
    vocabularies = {name: read(corpus, tokenizer=name).data.vocabulary for name in ("bpe", "word")}
    return {name: str(random_file(folder / f"{name}.gguf", v)) for name, v in vocabularies.items()}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, {1: 0.5, 3: 0.3, 0: 0.1, 4: 0.08, 2: 0.02}),
        ({"temperature": 0}, {1: 1}),
        ({"top_k": 2, "temperature": 0.5}, {1: 25 / 34, 3: 9 / 34}),
        ({"top_p": 0.85}, {1: 5 / 9, 3: 3 / 9, 0: 1 / 9}),
        ({"top_p": 0}, {1: 1}),
        ({"min_p": 0.5}, {1: 5 / 8, 3: 3 / 8}),
        ({"repeat_penalty": 2, "top_k": 2}, {3: 6 / 11, 1: 5 / 11}),
    ],
)
def test_sampling_options(options, expected):
    tokens, probabilities = Sampling(**NO_FILTER | options).distribution(np.log(SHARES), [1])
    assert dict(zip(tokens.tolist(), probabilities, strict=True)) == pytest.approx(expected)


def test_the_cache_gives_what_a_full_pass_gives(files):
    model = tru_py.load(files["bpe"])
    found = tru_py.generate(model, "Ada carried", max_tokens=20, temperature=0)
    ids = [*tokenizer_for(model.vocabulary).prompt("Ada carried"), *found.tokens]
    assert Forward(model).logits(ids[:-1]).argmax(axis=1)[-20:].tolist() == list(found.tokens)


def test_a_seed_repeats_a_sample_and_streaming_keeps_characters_whole(files):
    stream = tru_py.Stream(files["bpe"], "Zoë", max_tokens=300, ignore_end=True)
    parts, found = list(stream), stream.result()
    assert len(parts) > 100 and len(found.tokens) == 300 and found.stopped == "length"
    assert tokenizer_for(tru_py.load(files["bpe"]).vocabulary).decode(found.tokens).startswith("".join(parts))
    assert tru_py.generate(files["bpe"], "Zoë", max_tokens=300, ignore_end=True, seed=found.seed) == found
    assert tru_py.generate(files["bpe"], "Zoë", seed=found.seed + 1).tokens != found.tokens[:128]


def test_a_model_of_chinese_writes_whole_characters(tmp_path):
    rng = random.Random(0)
    words = ["".join(chr(0x4E00 + rng.randrange(2000)) for _ in range(2)) for _ in range(150)]
    text = "".join("".join(rng.choices(words, k=6)) + "。\n" for _ in range(600))
    tru_py.compile(saved(tmp_path / "a.txt", text), tmp_path / "a.gguf")
    found = tru_py.generate(tmp_path / "a.gguf", words[0], max_tokens=40, seed=0).text
    assert len(found) > 20 and set(found) <= set(text)


def test_the_end_token_stops_a_generation_and_is_not_shown():
    model = random_model(node_vocabulary(["New York", "b"]))
    found = tru_py.generate(model, "b", max_tokens=500, seed=0, **NO_FILTER)
    assert found.stopped == "end" and found.tokens.index(model.vocabulary.end) == len(found.tokens) - 1
    assert "tru_end" not in found.text


def test_a_prompt_longer_than_the_context_keeps_its_end(files):
    model = replace(tru_py.load(files["word"]), context_length=16)
    ending = "Ada carried the kite to the mill. Then"
    long, short = (
        tru_py.generate(model, text, max_tokens=5, seed=0) for text in ("the " * 99 + ending, ending)
    )
    assert long.tokens == short.tokens


def test_unknown_words_are_named_with_near_matches(files):
    result = CliRunner().invoke(tru, ["generate", files["word"], "the lantren\n😀", "-n", "3", "--json"])
    assert result.exit_code == 0
    assert "'lantren'; did you mean 'lantern'" in result.stderr and "'😀'" in result.stderr
    assert list(json.loads(result.stdout)["unknown_words"]) == ["lantren", "😀"]


def test_escape_codes_stay_text(files):
    result = CliRunner().invoke(tru, ["generate", files["bpe"], "\x1b[2J", "--seed", "0"], color=True)
    assert result.stdout.startswith("\\x1b[2J") and "\x1b" not in result.stdout


@pytest.mark.parametrize("option", ["--top-p=2", "--temp=nan", "--seed=-1", "-n-1", "--repeat-penalty=0"])
def test_a_bad_option_is_one_line(option, files):
    result = CliRunner().invoke(tru, ["generate", files["bpe"], "a", option])
    assert result.exit_code == 2 and "must be" in result.stderr and result.stderr.count("\n") == 1
