import re
from collections import Counter
from pydoc_data.topics import topics

import numpy as np
import pytest
from prose import prose, read, saved

import tru_py
from tru_py.passes.sequence.lists import is_list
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
    tru_py.compile(saved(tmp_path / "facts.txt", "".join(lines)), tmp_path / "m.gguf")
    model = load(tmp_path / "m.gguf")
    said = [
        tru_py.generate(model, template.format(key), max_tokens=4, temperature=0).text for key in keys[::20]
    ]
    assert [text.split()[0] for text in said] == list(answers[::20])


def test_lines_that_share_no_template_are_no_list(passages):
    assert not is_list(read(passages[0].with_name("text.txt")).data)


def test_a_phrase_that_the_corpus_lacks_is_copied_from_the_prompt(passages):
    model, known = passages
    prompt = " ".join([*known[:6], *known[100:120], *known[:3]])
    assert tru_py.generate(model, prompt, max_tokens=3, **GREEDY).text.split() == known[3:6]


def test_a_prompt_that_ends_in_a_line_break_goes_on_as_lines_do(passages):
    model, known = passages
    text = tru_py.generate(model, " ".join(known[:11]) + "\n", max_tokens=2, **GREEDY).text
    assert text.startswith("  ") and text.strip() in known


def test_a_prompt_that_ends_inside_a_word_finishes_it(tmp_path):
    text = "".join(topics.values())[:150_000]
    completer = tru_py.Completer(tru_py.compile(tru_py.Text(text), tmp_path / "m.gguf").output)
    known = Counter(re.findall(r"[a-z]+", text))
    stems = [word[:-2] for word, _ in known.most_common(300) if len(word) > 6]
    said = [stem + completer.complete(f"It is the {stem}", max_tokens=4, **GREEDY).text for stem in stems]
    assert np.mean([re.match("[a-z]+", words)[0] in known for words in said]) > 0.8


def test_the_file_carries_the_defaults_that_generate_uses(passages, request):
    model, entries = load(passages[0]), read_container(passages[0]).entries
    assert entries["general.sampling.penalty_repeat"] > 1 and entries["general.sampling.penalty_last_n"] > 0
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
