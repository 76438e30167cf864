"""tru suggest, for users and sessions."""

import json
import shutil
from collections import Counter
from pathlib import Path

import pytest
from shoppers import GENRE, history, purchases, saved, viewings
from test_suggest import run, targets

import tru_py

ROWS = viewings()


@pytest.fixture(scope="module")
def films(tmp_path_factory):
    table = saved(tmp_path_factory.mktemp("films") / "a.csv", ROWS)
    return tru_py.compile(table, table.with_suffix(".gguf")).output


def answers(*arguments, **more):
    done = run(*arguments, "--json", **more)
    return json.loads(done.stdout), done.stderr


def test_a_user_is_answered_from_their_history(films):
    seen = history(ROWS, "viewer7")
    [user], [session] = answers(films, "viewer7")[0], answers(films, "--walk", *seen)[0]
    assert (user["source"], user["walk"], user["targets"]) == ("viewer7", seen, session["targets"])
    assert run(films, "viewer7", "--csv").stdout.splitlines()[1].startswith("viewer7,1,film ")
    assert {found["source"] for found in answers(films, "--all")[0]} == {row[0] for row in ROWS}


def test_films_do_not_come_again_and_groceries_do(films, tmp_path):
    assert not any(set(targets(found)) & set(found.walk) for found in tru_py.suggest(films))
    tru_py.compile(saved(tmp_path / "a.csv", purchases()), model := tmp_path / "a.gguf")
    assert all(targets(found)[0] in found.walk for found in tru_py.suggest(model))
    assert not any(set(targets(found)) & set(found.walk) for found in tru_py.suggest(model, new=True))


def test_greedy_llama_server_gives_the_first_suggestion(films, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    from servers import llama_server, post

    with llama_server(films, "-t", 1) as port:
        for found in tru_py.suggest(films, [], *(f"viewer{user}" for user in range(20))):
            prompt = " ".join(item.replace(" ", "␣") for item in found.walk)
            served = post(port, "/completion", prompt=prompt, n_predict=1, temperature=0)["content"]
            assert served.strip().replace("␣", " ") == targets(found)[0]


def test_unknown_names_are_counted_and_an_empty_history_gets_the_popular_items(films):
    found, notes = answers(films, "--sources", "-", input="user\nviewer1\nnobody\nviewer2\n")
    assert [one["source"] for one in found] == ["viewer1", "viewer2"] and "1 unknown user" in notes
    found, notes = answers(films, "--walk", "film 3", "x", "y")
    assert found == answers(films, "--walk", "film 3")[0] and "2 unknown items" in notes
    uses = Counter(row[1] for row in ROWS)
    for session in ([], ["x"]):
        [found] = answers(films, "--walk", *session)[0]
        assert [uses[one["target"]] for one in found["targets"]] == [n for _, n in uses.most_common(10)]
    with pytest.warns(UserWarning, match="1 unknown item"):
        tru_py.suggest(films, ["x"])
    assert "did you mean 'viewer1'" in run(films, "veiwer1").stderr
    assert "use --walk" in run(films, "film 3").stderr


def test_a_newer_table_brings_new_rows_and_users(films, tmp_path):
    today = saved(
        tmp_path / "b.csv",
        [("viewer7", "film 3", 2 * 10**9), ("=new", "film 5", 2 * 10**9), ("=new", "x", 2 * 10**9)],
    )
    tables = ["--histories", saved(tmp_path / "a.csv", ROWS), "--histories", today]
    found, notes = answers(films, "viewer7", "=new", *tables)
    assert [one["walk"] for one in found] == [[*history(ROWS, "viewer7"), "film 3"], ["film 5"]]
    assert "1 row whose item the model lacks" in notes
    assert run(films, "=new", "--csv", *tables).stdout.splitlines()[1].startswith("'=new,")


def test_the_model_alone_answers_sessions_and_says_where_users_come_from(films, tmp_path):
    model, kept = shutil.copy(films, tmp_path / "a.gguf"), tmp_path / "a.gguf.histories"
    assert run(model, "--walk", "film 3").exit_code == 0
    assert "is missing" in run(model, "viewer1").stderr
    whole = Path(films + ".histories").read_bytes()
    for content, message in (
        (whole[:-3], "damaged"),
        (whole[:40], "damaged"),
        (b"notes", "is not a file of"),
    ):
        kept.write_bytes(content)
        assert message in run(model, "viewer1").stderr
    with pytest.raises(tru_py.TruError, match="it exists and is not"):
        tru_py.compile(saved(tmp_path / "a.csv", ROWS), model)
    assert kept.read_bytes() == b"notes"
    tru_py.compile(saved(tmp_path / "b.csv", [("another", *ROWS[0][1:]), *ROWS[1:]]), tmp_path / "b.gguf")
    shutil.copy(tmp_path / "b.gguf.histories", kept)
    assert "another model" in run(model, "viewer1").stderr


def test_the_users_file_is_private_and_goes_with_its_model(tmp_path):
    table, real, link = saved(tmp_path / "a.csv", ROWS[:200]), tmp_path / "a.gguf", tmp_path / "link.gguf"
    link.symlink_to(real)
    users = Path(tru_py.compile(table, link).histories)
    assert users == tmp_path / "a.gguf.histories" and users.stat().st_mode & 0o777 == 0o600
    assert tru_py.suggest(link, "viewer1") == tru_py.suggest(real, "viewer1")
    users.chmod(0o644)
    tru_py.compile(table, real)
    assert users.stat().st_mode & 0o777 == 0o600
    tru_py.compile(tru_py.Text("a b c d"), link, recipe="ct0")
    assert not list(tmp_path.glob("*.histories"))


def test_similar_items_share_a_genre(films, tmp_path):
    found = tru_py.similar(films, *(f"film {item}" for item in range(0, 200, GENRE)), k=3)
    genres = [[int(name.split()[1]) // GENRE for name in targets(one)] for one in found]
    assert sum(own.count(genre) for genre, own in enumerate(genres)) >= 27
    for _ in range(2):
        assert run(films, "--similar", "film 0", "-o", tmp_path / "a.csv").exit_code == 0
    assert (tmp_path / "a.csv").read_text().startswith("source,rank,target,similarity\nfilm 0,1,")


def test_similar_nodes_have_the_same_links(tmp_path):
    links = [(f"{side}{a}", f"{side}-hub{b}") for side in "xy" for a in range(4) for b in range(3)]
    tru_py.compile(saved(tmp_path / "a.csv", links, "source,target"), model := tmp_path / "a.gguf")
    assert set(targets(tru_py.similar(model, "x0", k=3)[0])) == {"x1", "x2", "x3"}
    assert set(targets(tru_py.similar(model, "y-hub0", k=2)[0])) == {"y-hub1", "y-hub2"}
    assert "of a graph" in run(model, "x0", "--histories", tmp_path / "a.csv").stderr


def test_new_leaves_out_a_walks_own_nodes_and_keeps_its_best_step(tmp_path):
    (tmp_path / "a.walks").write_text("a,hub,b\nc,hub,d\n" * 100)
    tru_py.compile(tmp_path / "a.walks", model := tmp_path / "a.gguf")
    [found], notes = answers(model, "a", "lost", "hub", "--new")
    names = [one["target"] for one in found["targets"]]
    assert names[0] == "b" and sorted(names) == ["b", "c", "d"] and "1 unknown node" in notes
