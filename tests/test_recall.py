import random

import pytest
from certified import input_file, model_file
from prose import read, saved

import tru_py
from tru_py.evaluation.solar_scores import fact_score, predictor
from tru_py.passes.recall import recall, repeats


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
    assert repeats(corpus) == 1 and recall(model, corpus)[0] is model
