"""Files that earlier releases stored."""

import shutil
from pathlib import Path

import pytest
from shoppers import history, purchases, viewings
from short_runs import shrink_presets

import tru_py
from tru_py.storage import keys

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


@pytest.mark.parametrize("version", VERSIONS)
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
