import json
from collections import Counter

import numpy as np
import pytest
from click.testing import CliRunner

import tru_py
from tru_py.cli.main import tru
from tru_py.evaluation import solar_scores as scoring
from tru_py.evaluation.solar import MOONS, PLANETS, seen_facts, solar_corpus


@pytest.fixture(scope="module")
def rows():
    done = CliRunner().invoke(tru, ["eval", "ct0", "--json"])
    return {row["model"]: row for row in json.loads(done.stdout)["rows"]}


def test_the_corpus_is_the_published_one():
    sentences, held_out = solar_corpus()
    assert len(sentences) == 3816 and len({word for sentence in sentences for word in sentence}) == 30
    assert Counter(sentence[0] for sentence in held_out) == {"NEPTUNE": 64, "URANUS": 62, "TRITON": 58}
    # TRITON's only fact is that NEPTUNE harbors it.
    facts = seen_facts(sentences)
    assert {subject for subject, _ in facts} | facts["NEPTUNE", "harbors"] == {*MOONS, *PLANETS}
    assert facts["TITAN", "orbits"] == {"SATURN"}


def test_the_bigram_row_is_the_published_one(rows):
    amb2, other = rows["bigram"]["amb2"], rows["bigram"]["other"]
    assert [round(value, 3) for value in (amb2["best_rank"], other["best_rank"], other["mean_rank"])] == [
        0.737,
        0.381,
        0.054,
    ]


def test_the_embedding_gives_the_published_other_score(rows):
    assert rows["2-hop embedding"]["other"]["best_rank"] == pytest.approx(0.486, abs=0.005)


def test_the_ablations_show_their_faults(rows):
    mass = {name: row["link_back_mass"] for name, row in rows.items()}
    assert mass["ct0, symmetric projection"] < mass["ct0"] / 2
    assert mass["ct0, no score gain"] == pytest.approx(0.5, abs=0.02)
    assert mass["ct0, θ = 1e4"] < mass["ct0, no RoPE"]
    assert rows["ct0, walk length 1 only"]["amb2"] == rows["ct0"]["amb2"]
    assert mass["ct0, Clifford attention"] > 0


def test_predictive_knows_every_seen_fact(rows):
    assert rows["predictive"]["seen_facts"] == 1 > rows["bigram"]["seen_facts"]


def test_ties_score_near_chance_and_a_nan_is_an_error():
    words, phrases = [f"w{index}" for index in range(31)], [("w0", "w1")]
    assert scoring.ranked(lambda _: np.zeros(31), phrases, words) == scoring.Ranked(1 / 16, 1)
    with pytest.raises(tru_py.TruError, match="NaN"):
        scoring.ranked(lambda _: np.full(31, np.nan), phrases, words)


def test_the_answer_is_never_in_the_prompt():
    prompts = []
    scoring.ranked(
        lambda prompt: prompts.append(prompt) or np.zeros(3), [("a", "orbits", "c")], ["a", "orbits", "c"]
    )
    assert prompts == [("a", "orbits")]
