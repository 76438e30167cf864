import random
from dataclasses import replace

import pytest
from certified import input_file, model_file
from prose import read, saved

import tru_py
from tru_py.evaluation.solar_scores import fact_score, predictor
from tru_py.passes.sequence.recall import recall


@pytest.mark.parametrize(
    ("subjects", "objects", "times"), [(3, 6, 1), (40, 25, 1), (200, 400, 1), (150, 25, 3), (20, 25, 60)]
)
def test_predictive_knows_the_facts_of_any_corpus_of_facts(tmp_path, subjects, objects, times):
    rng = random.Random(subjects)
    prompts = [(f"s{index}", verb) for index in range(subjects) for verb in ("has", "likes")]
    facts = {
        prompt: {f"o{rng.randrange(objects)}" for _ in range(rng.choice([1, 1, 2]))} for prompt in prompts
    }
    lines = [
        " ".join([*prompt, answer]) + "\n" for prompt in prompts for answer in sorted(facts[prompt])
    ] * times
    rng.shuffle(lines)
    tru_py.compile(saved(tmp_path / "facts.txt", "".join(lines)), tmp_path / "m.gguf", tokenizer="word")
    words = sorted(set("".join(lines).split()))
    assert fact_score(predictor(tru_py.load(tmp_path / "m.gguf"), words), facts, words) == 1
    assert tru_py.certify(tmp_path / "m.gguf").holds


def test_prose_is_left_alone():
    model, corpus = tru_py.load(model_file("predictive")), read(input_file("text")).data
    assert recall(model, corpus)[0] is model


def test_the_correction_restores_memories_that_write_nothing(tmp_path):
    facts = {("TITAN", "orbits"): {"SATURN"}, ("LUNA", "orbits"): {"EARTH"}, ("IO", "orbits"): {"JUPITER"}}
    text = saved(tmp_path / "a.txt", "".join(" ".join([*key, *facts[key]]) + "\n" for key in facts) * 5)
    tru_py.compile(text, tmp_path / "m.gguf", tokenizer="word")
    model, words = tru_py.load(tmp_path / "m.gguf"), sorted(set(text.read_text().split()))
    silent = [replace(block, down=0 * block.down, output=block.output.copy()) for block in model.blocks]
    for block in silent:  # so that no head gives the answer away either
        block.output[model.anatomy.subspaces["prediction"].span] = 0
    model = replace(model, blocks=tuple(silent))
    corrected, figures = recall(model, read(text, tokenizer="word").data)
    assert fact_score(predictor(model, words), facts, words) < 1 and figures["corrected"] >= 2
    assert fact_score(predictor(corrected, words), facts, words) == 1
