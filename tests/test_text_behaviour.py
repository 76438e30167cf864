from pydoc_data.topics import topics

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from prose import prose, read, saved

import tru_py
from tru_py.passes.text import recall
from tru_py.storage.llama import load
from tru_py.storage.parser import read_container
from tru_py.tokenizing.tokenizer import tokenizer_for

GREEDY = {"temperature": 0, "repeat_penalty": 1}
SYLLABLES = [first + vowel for first in "bdfgklmnprst" for vowel in "aeiou"]


def words(count, seed=0):
    drawn = np.random.default_rng(seed).choice(SYLLABLES, (2 * count, 3))
    return list(dict.fromkeys(map("".join, drawn)))[:count]


@pytest.fixture(scope="module")
def passages(tmp_path_factory):
    """A model of lines of random words, in passages that each keep returning to a phrase of their own."""
    rng, known, lines = np.random.default_rng(0), words(300), []
    for _ in range(250):
        phrase = list(rng.choice(known, 5))
        for _ in range(8):
            lines.append(" ".join([*rng.choice(known, 3), *phrase, *rng.choice(known, 3)]))
    folder = tmp_path_factory.mktemp("passages")
    tru_py.compile(saved(folder / "text.txt", "\n  ".join(lines)), folder / "m.gguf")
    return folder / "m.gguf", known


@pytest.mark.parametrize("template", ["{} is", "{} is a town whose mayor , as the county knows , is called"])
def test_a_list_of_facts_is_recalled(tmp_path, template):
    keys, answers = words(400), np.random.default_rng(1).choice(words(100, seed=2), 400)
    lines = [f"{template.format(key)} {answer} .\n" for key, answer in zip(keys, answers, strict=True)]
    tru_py.compile(saved(tmp_path / "facts.txt", "".join(lines)), tmp_path / "m.gguf", recipe="recall")
    model = load(tmp_path / "m.gguf")
    said = [
        tru_py.generate(model, template.format(key), max_tokens=4, temperature=0).text for key in keys[::20]
    ]
    assert [text.split()[0] for text in said] == list(answers[::20])


def test_only_the_recall_recipe_quotes_its_source(tmp_path):
    text = " ".join(np.random.default_rng(0).choice(words(500), 4000))
    cuts = [text.index(" ", at) for at in range(200, len(text) - 200, 700)]

    def quoted(recipe):
        summary = tru_py.compile(tru_py.Text(text), tmp_path / "m.gguf", recipe=recipe)
        completer = tru_py.Completer(summary.output)
        said = [completer.complete(text[at - 80 : at], max_tokens=12, temperature=0).text for at in cuts]
        return np.mean([own.split()[:3] == text[at:].split()[:3] for own, at in zip(said, cuts, strict=True)])

    assert quoted("recall") > 0.95 and quoted("predictive") < 0.5


def test_recall_refuses_a_long_text_and_a_graph(tmp_path, monkeypatch):
    monkeypatch.setattr(recall, "MAX_TOKENS", 100)
    with pytest.raises(tru_py.TruError, match="up to 100 tokens"):
        tru_py.compile(tru_py.Text(prose(5)), tmp_path / "m.gguf", recipe="recall")
    with pytest.raises(tru_py.TruError, match="not for links"):
        tru_py.compile(saved(tmp_path / "a.csv", "a,b\nb,c\n"), tmp_path / "m.gguf", recipe="recall")


def test_a_log_compiles_like_any_text(tmp_path):
    rng = np.random.default_rng(0)
    lines = [
        f"10.0.{rng.integers(256)}.{at % 256} GET /item/{rng.integers(9999)} 200\n" for at in range(4000)
    ]
    assert tru_py.compile(tru_py.Text("".join(lines)), tmp_path / "m.gguf").bytes < 15e6


def test_passages_given_twice_count_once(tmp_path):
    text = "".join(topics.values())[:120_000]
    parts = [text[at : at + 3000] for at in range(0, len(text), 3000)]
    once, twice = (
        tru_py.compile(tru_py.Text("".join(given)), tmp_path / f"{at}.gguf")
        for at, given in enumerate([parts, parts + parts[::2]])
    )
    new = tru_py.Text("".join(topics.values())[-20_000:])
    first, second = (next(tru_py.score(summary.output, new)).perplexity for summary in (once, twice))
    assert second < 1.03 * first
    assert twice.scores[0].value > 0.6 * once.scores[0].value
    assert any("repeat" in note for note in twice.notes)


LINES = st.lists(st.text("ab01 :é", min_size=1, max_size=30), min_size=1, max_size=4)


@settings(max_examples=8)
@given(LINES, st.integers(1, 3000), st.booleans())
@example(["heartbeat ok"], 3000, True)
def test_monotonous_text_passes_its_certificate(tmp_path_factory, lines, count, numbered):
    text = "".join(f"{at * numbered} {lines[at % len(lines)]}\n" for at in range(count))
    path = tmp_path_factory.mktemp("monotonous") / "m.gguf"
    assert tru_py.certify(tru_py.compile(tru_py.Text(text), path).output).holds


def test_the_brake_doubts_a_loop_more_than_a_first_repeat(passages):
    model, known = passages
    first, looping = (
        tru_py.inspect(model, prompt=" ".join(known[:3] * turns + known[:2]), top=1).explanation
        for turns in (1, 12)
    )
    (early,), (late,) = (
        next(p.logits for p in one.parts if p.name == "loop brake") for one in (first, looping)
    )
    assert late < early - 1


def test_no_temperature_takes_the_likeliest_token(passages):
    model, known = passages
    prompt = " ".join(known[:8] * 2)
    assert tru_py.generate(model, prompt, temperature=0).text == tru_py.generate(model, prompt, **GREEDY).text


def test_a_phrase_that_the_corpus_lacks_is_copied_from_the_prompt(passages):
    model, known = passages
    prompt = " ".join([*known[:6], *known[100:120], *known[:3]])
    assert tru_py.generate(model, prompt, max_tokens=3, **GREEDY).text.split() == known[3:6]


def test_the_file_carries_the_defaults_that_generate_uses(passages, request):
    model, entries = load(passages[0]), read_container(passages[0]).entries
    assert (
        1 < entries["general.sampling.penalty_repeat"] < 1.21
        and entries["general.sampling.penalty_last_n"] > 0
    )
    default, stated, plain = (
        tru_py.generate(model, seed=0, max_tokens=60, **options).text
        for options in ({}, model.sampling, {"repeat_penalty": 1})
    )
    assert default == stated != plain
    lines = (request.config.rootpath / "docs/Modelfile").read_text().splitlines()
    ollama = {line.split()[1]: float(line.split()[2]) for line in lines if line.startswith("PARAMETER")}
    ollama["penalty_window"] = ollama.pop("repeat_last_n")
    assert model.sampling.items() <= ollama.items()


def test_a_model_of_walks_carries_no_sampler_defaults(tmp_path):
    tru_py.compile(saved(tmp_path / "a.walks", "a,b,c\nb,c,a\n" * 20), tmp_path / "m.gguf")
    assert not any(key.startswith("general.sampling") for key in read_container(tmp_path / "m.gguf").entries)


def test_the_corpus_is_cut_into_whole_characters(tmp_path):
    characters = [chr(0x4E00 + 7 * at) for at in range(900)]
    text = "".join(np.random.default_rng(0).choice([*characters, "。\n"], 6000)) + prose(2)
    corpus = read(saved(tmp_path / "zh.txt", text)).data
    tokenizer = tokenizer_for(corpus.vocabulary)
    assert all(
        "\ufffd" not in tokenizer.piece(token).decode(errors="replace") for token in np.unique(corpus.ids)
    )
