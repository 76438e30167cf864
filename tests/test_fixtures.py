"""Files that earlier releases stored."""

import shutil
from pathlib import Path

import pytest
from shoppers import history, purchases, viewings
from short_runs import shrink_presets

import tru_py
from tru_py.storage import keys
from tru_py.training import checkpoint

FIXTURES = Path(__file__).parent.parent / "fixtures"
VERSIONS = range(1, keys.VERSION + 1)


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("name", ["text", "ct0", "links", "clifford-trained"])
def test_a_stored_model_opens_and_certifies(version, name):
    path = FIXTURES / f"v{version}" / f"{name}.gguf"
    assert tru_py.certify(path).holds
    assert tru_py.generate(path, "n␣1" if name == "links" else "", max_tokens=2, ignore_end=True).tokens


@pytest.mark.parametrize("version", VERSIONS)
def test_a_stored_graph_still_knows_its_links(version):
    path = FIXTURES / f"v{version}" / "links.gguf"
    assert tru_py.suggest(path, "n 1", k=60) != tru_py.suggest(path, "n 1", k=60, new=True)


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize(("name", "user", "users"), [("films", "viewer7", 80), ("shop", "shopper7", 60)])
def test_a_stored_recommender_still_knows_its_users(version, name, user, users):
    path = FIXTURES / f"v{version}" / f"{name}.gguf"
    rows = viewings(users=80, items=40, steps=8) if name == "films" else purchases(60, 24, 10)
    [found] = tru_py.suggest(path, user, k=1)
    assert tru_py.certify(path).holds and len(tru_py.suggest(path)) == users
    assert list(found.walk) == history(rows, user)
    assert (found.targets[0].target in found.walk) == (name == "shop")


@pytest.mark.parametrize("name", ["recall", "rated", "baskets"])
def test_the_kinds_of_version_2_certify(name):
    assert tru_py.certify(FIXTURES / "v2" / f"{name}.gguf").holds


def test_stored_links_visits_dislikes_and_titles_are_still_read():
    [linked], [home], [rater] = (
        tru_py.suggest(FIXTURES / "v2" / f"{name}.gguf", asked)
        for name, asked in (("links", "newcomer"), ("baskets", "home1"), ("rated", "user0"))
    )
    assert "<|tru_to|> n␣1" in linked.prompt and home.prompt.count("<|tru_end|>") == 4
    assert rater.prompt.count("<|tru_disliked|>") == 2 and rater.targets[0].title.startswith("Horror")


def test_rows_can_be_added_to_a_recommender_of_version_1(tmp_path):
    for name in ("films.gguf", "films.gguf.histories"):
        shutil.copy(FIXTURES / "v1" / name, tmp_path)
    [before] = tru_py.suggest(model := tmp_path / "films.gguf", "viewer7")
    first = before.targets[0].target
    assert tru_py.add(model, [("viewer7", first, 2e9)]).new == 1
    assert tru_py.suggest(model, "viewer7")[0].walk == (*before.walk, first)


@pytest.mark.parametrize("version", range(1, checkpoint.VERSION + 1))
def test_a_stored_checkpoint_resumes(version, tmp_path, monkeypatch):
    shrink_presets(monkeypatch)
    shutil.copytree(FIXTURES / f"v{version}" / "run", tmp_path, dirs_exist_ok=True)
    steps = []
    tru_py.train(
        tmp_path / "story.txt",
        tmp_path / "model.gguf",
        tokenizer="word",
        device="cpu",
        steps=40,
        watch=lambda progress: steps.append(progress.step),
    )
    assert 0 < steps[0] < steps[-1] == 40
