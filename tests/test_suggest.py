"""tru suggest"""

import csv
import json

import pytest
from click.testing import CliRunner

import tru_py
from tru_py.cli.main import tru

LINKS = (
    "source,target,weight\nann,New York,5\nann,=1+1,1\nNew York,cy,1\ncy,\x1b[31mred,1\n007,7,1\ncy,-5,1\n"
)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("suggest")
    (folder / "links.csv").write_text(LINKS)
    return tru_py.compile(folder / "links.csv", folder / "graph.gguf").output


def run(*arguments, **more):
    return CliRunner().invoke(tru, ["suggest", *map(str, arguments)], **more)


def targets(found):
    return [one.target for one in found.targets]


def test_targets_are_ranked_and_their_probabilities_sum_to_one(model):
    (found,) = tru_py.suggest(model, "ann", k=100)
    assert targets(found)[:2] == ["New York", "=1+1"]
    assert sorted(targets(found)) == ["\x1b[31mred", "-5", "007", "7", "=1+1", "New York", "cy"]
    assert sum(one.probability for one in found.targets) == pytest.approx(1)


def test_new_leaves_out_existing_links(model):
    (found,) = tru_py.suggest(model, "ann", new=True)
    assert targets(found)[0] == "cy" and not {"New York", "=1+1"} & set(targets(found))


def test_several_nodes_are_several_sources(model):
    found = json.loads(run(model, "007", "New York", "-k", 1, "--json").stdout)
    assert [(one["source"], one["targets"][0]["target"]) for one in found] == [
        ("007", "7"),
        ("New York", "cy"),
    ]
    assert len(json.loads(run(model, "007", "New York", "--walk", "--json").stdout)) == 1
    assert len(json.loads(run(model, "--all", "--json").stdout)) == 8


def test_names_stay_text_in_csv_and_in_the_terminal(model, tmp_path):
    assert (
        run(
            model, "--sources", "-", "-o", tmp_path / "a.csv", input='Source\r\n=1+1\r\n\r\n"New York"\r\n'
        ).exit_code
        == 0
    )
    with (tmp_path / "a.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert {row["source"] for row in rows} == {"'=1+1", "New York"}
    assert {"'=1+1", "-5", "007"} < {row["target"] for row in rows}
    for form in ([], ["--csv"]):
        assert "\\x1b[31mred" in run(model, "cy", *form).stdout


def test_an_unknown_name_gets_near_matches_and_the_output_survives(model, tmp_path):
    (tmp_path / "a.csv").write_text(kept := "source,rank,target,probability\n")
    result = run(model, "ann", "new yrok", "-o", tmp_path / "a.csv")
    assert result.exit_code == 2 and "did you mean 'New York'" in result.stderr
    assert (tmp_path / "a.csv").read_text() == kept
    assert "also an input" in run(model, "ann", "-o", model).stderr
    assert run(model, "nobody", "--csv").stdout == ""


def test_a_walk_so_far_decides_the_next_step(tmp_path):
    (tmp_path / "a.walks").write_text("a,hub,b\nc,hub,d\n" * 100)
    tru_py.compile(tmp_path / "a.walks", tmp_path / "a.gguf")
    for first, last in ("ab", "cd"):
        (found,) = json.loads(run(tmp_path / "a.gguf", first, "hub", "--json").stdout)
        assert (found["walk"], found["targets"][0]["target"]) == ([first, "hub"], last)


def test_a_model_of_text_is_refused(tmp_path):
    (tmp_path / "a.txt").write_text("some words here\n")
    tru_py.compile(tmp_path / "a.txt", tmp_path / "a.gguf", recipe="ct0", tokenizer="word")
    assert "tru generate" in run(tmp_path / "a.gguf", "some").stderr
