"""tru add, and questions about live graphs and new nodes."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import networkx as nx
import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from graphs import write_messages
from shoppers import history, saved, viewings
from test_suggest import run, targets

import tru_py
from tru_py.cli.main import tru

LATER = [("p3", "p150", 5000), ("stranger", "p3", 5001), ("p3", "p150", 5002), ("p40", "stranger", 5003)]
LINKS = "source,target,time"


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("add")
    tru_py.compile(write_messages(folder / "messages.csv"), folder / "graph.gguf")
    tru_py.compile(saved(folder / "films.csv", viewings()), folder / "films.gguf")
    return folder


@pytest.fixture
def graph(compiled, tmp_path):
    return Path(shutil.copy(compiled / "graph.gguf", tmp_path))


@pytest.fixture
def films(compiled, tmp_path):
    shutil.copy(compiled / "films.gguf.histories", tmp_path)
    return Path(shutil.copy(compiled / "films.gguf", tmp_path))


def add(*arguments):
    return CliRunner().invoke(tru, ["add", *map(str, arguments)])


def test_later_links_count_at_once_and_only_once(graph, compiled, tmp_path):
    before, model = targets(tru_py.suggest(graph, "p3", k=15)[0]), graph.read_bytes()
    table = saved(tmp_path / "a.csv", LATER, LINKS)
    assert "4 to " in add(graph, table).stdout
    stored = Path(f"{graph}.histories").read_bytes()
    assert {"p150", "stranger"} <= set(targets(tru_py.suggest(graph, "p3", k=15)[0])) - set(before)
    for again in (table, compiled / "messages.csv"):
        assert "no row is new" in add(graph, again).stdout
    assert (Path(f"{graph}.histories").read_bytes(), graph.read_bytes()) == (stored, model)
    assert not {"p150"} & set(targets(tru_py.suggest(graph, "p3", new=True)[0]))


def test_a_new_node_is_asked_by_its_partners(graph):
    tru_py.add(graph, LATER)
    stranger, *partners = (set(targets(one)) for one in tru_py.suggest(graph, "stranger", "p3", "p40"))
    assert all(stranger & own for own in partners) and len(stranger & set.union(*partners)) >= 7
    assert tru_py.similar(graph, "stranger")[0].targets


def test_tuples_frames_and_files_give_the_same_answers(graph, tmp_path):
    found = []
    for rows in (
        LATER,
        pl.DataFrame(LATER, LINKS.split(","), orient="row"),
        saved(tmp_path / "a.csv", LATER, LINKS),
    ):
        suggester = tru_py.Suggester(graph)
        assert (suggester.add(rows), suggester.add(rows)) == (4, 0)
        found.append(list(suggester.answers(["p3", "stranger"])))
    assert not Path(f"{graph}.histories").exists()
    tru_py.add(graph, LATER)
    assert found == [tru_py.suggest(graph, "p3", "stranger")] * 3


def test_a_fork_keeps_its_rows_to_itself(graph, films):
    for path, name, rows in ((graph, "p3", LATER), (films, "viewer1", [("viewer1", "film 77", 2e9)])):
        suggester = tru_py.Suggester(path)
        before, fork = list(suggester.answers([name])), suggester.fork()
        fork.add(rows)
        assert list(fork.answers([name])) != before == list(suggester.answers([name]))


def test_users_gain_rows_and_new_users_come(films, tmp_path):
    rows = [("viewer7", "film 3", 2 * 10**9), ("new", "film 5", 2 * 10**9), ("new", "x", 2 * 10**9)]
    said = add(films, table := saved(tmp_path / "a.csv", rows)).stdout
    assert "2 to " in said and "1 row whose item the model lacks" in said
    assert [list(one.walk) for one in tru_py.suggest(films, "viewer7", "new")] == [
        [*history(viewings(), "viewer7"), "film 3"],
        ["film 5"],
    ]
    assert "no row is new" in add(films, table).stdout
    assert Path(f"{films}.histories").stat().st_mode & 0o777 == 0o600


def test_writers_at_once_lose_no_row(graph):
    code = "import sys, tru_py\nfor at in range(8): tru_py.add(sys.argv[1], [(sys.argv[2], f'p{at}', 9e3)])"
    writers = [subprocess.Popen([sys.executable, "-c", code, graph, name]) for name in "abc"]
    while any(writer.poll() is None for writer in writers):
        assert tru_py.suggest(graph, "p3")[0].targets
    assert [writer.returncode for writer in writers] == [0, 0, 0]
    assert [len(one.targets) for one in tru_py.suggest(graph, *"abc", again=True)] == [8, 8, 8]


@pytest.mark.parametrize(
    ("text", "message"),
    [(f"{LINKS}\np1,p2,7000\np1,p3,soon\n", "line 3"), ("source,target\np1,p2\n", "each link needs one")],
)
def test_bad_rows_change_nothing(graph, tmp_path, text, message):
    tru_py.add(graph, LATER)
    stored = Path(f"{graph}.histories").read_bytes()
    (tmp_path / "a.csv").write_text(text)
    assert message in add(graph, tmp_path / "a.csv").stderr
    assert Path(f"{graph}.histories").read_bytes() == stored


def test_a_model_of_text_takes_no_rows(tmp_path):
    tru_py.compile(tru_py.Text("a b c d"), tmp_path / "a.gguf", recipe="ct0")
    with pytest.raises(tru_py.TruError, match="is of text"):
        tru_py.add(tmp_path / "a.gguf", LATER)


def test_every_neighbour_of_a_new_node_counts(tmp_path):
    caves = nx.connected_caveman_graph(12, 10)
    tru_py.compile(caves, model := tmp_path / "a.gguf")
    [found] = json.loads(run(model, "--walk", 13, 14, 55, 56, "-k", 16, "--why", "--json").stdout)
    assert {int(one["target"]) // 10 for one in found["targets"][:14]} == {1, 5}
    assert "a neighbour of" in found["targets"][0]["why"]["text"]


def test_llama_server_gives_the_same_list_for_the_same_prompt(graph, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    from servers import llama_server, post

    tru_py.add(graph, [("p3", "p150", 5000), ("p40", "p3", 5001), ("p7", "p8", 5002)])
    with llama_server(graph, "-t", 1) as port:
        for found in tru_py.suggest(graph, "p3", "p40", "p9", ["p1", "p2", "p3"], k=30):
            served = post(port, "/completion", prompt=found.prompt, n_predict=1, n_probs=40)
            theirs = {
                one["token"].strip(): one["logprob"]
                for one in served["completion_probabilities"][0]["top_logprobs"]
            }
            assert np.ptp([theirs[one.target] - np.log(one.probability) for one in found.targets[:10]]) < 0.15


def test_the_live_protocol_gains_on_recent_partners(compiled):
    done = CliRunner().invoke(tru, ["eval", "links", str(compiled / "messages.csv"), "--live", "--json"])
    rows = {name: row["mrr"]["value"] for name, row in json.loads(done.stdout)["rows"].items()}
    assert rows.pop("predictive GGUF") > max(rows.values()) > 0.3


@pytest.mark.parametrize("name", ["a.parquet", "a.txt", "a.bin"])
def test_embeddings_are_the_vectors_behind_similar(films, tmp_path, name):
    for _ in range(2):
        assert (
            CliRunner().invoke(tru, ["export", str(films), "--embeddings", str(tmp_path / name)]).exit_code
            == 0
        )
    if name.endswith("parquet"):
        vectors = dict(pl.read_parquet(tmp_path / name).iter_rows())
    else:
        head, _, body = (tmp_path / name).read_bytes().partition(b"\n")
        (count, width), vectors = map(int, head.split()), {}
        for _ in range(count):
            word, _, body = body.partition(b" ")
            stop = 4 * width if name.endswith("bin") else body.index(b"\n")
            vector = (
                np.frombuffer(body[:stop], "<f4")
                if name.endswith("bin")
                else np.array(body[:stop].split(), float)
            )
            vectors[word.decode().replace("␣", " ")], body = vector, body[stop + 1 :]
    [best] = tru_py.similar(films, "film 3", k=1)[0].targets
    assert np.dot(vectors["film 3"], vectors[best.target]) == pytest.approx(best.similarity, abs=1e-4)


def test_a_days_dates_do_not_show_their_order(films, tmp_path):
    table = saved(tmp_path / "today.csv", [("newcomer", "film 3", "07/02/2031 10:00")], "user,item,date")
    with pytest.raises(tru_py.TruError, match=r"line 2.*time:dmy=date"):
        tru_py.add(films, table)
    assert tru_py.add(films, table, columns="time:mdy=date").new == 1
    assert tru_py.add(films, [("newcomer", "film 3", "2031-07-02 10:00")]).new == 0


@pytest.mark.parametrize(("spelling", "first"), [("07/0{}/2031", "month"), ("0{}/07/2031", "day")])
def test_a_weeks_dates_are_days_in_a_row(tmp_path, spelling, first):
    rows = [(user, item, spelling.format(item)) for user in "ab" for item in (1, 2, 3)]
    summary = tru_py.compile(saved(tmp_path / "week.csv", rows, "user,item,date"), tmp_path / "a.gguf")
    assert f"dates taken to have the {first} first" in summary.notes
    assert tru_py.add(summary.output, [("a", 2, "2031-07-02")]).new == 0


def test_a_few_rows_do_not_move_the_roles(films, tmp_path):
    """Most are guests, the first column of items numbers the lines, and a quantity is no rating."""
    rows = [(order, user, order, "film 3", 1, 2 * 10**9) for order, user in enumerate(["", "", "newcomer"])]
    added = tru_py.add(films, saved(tmp_path / "today.csv", rows, "order,user,item_id,product,quantity,time"))
    assert added.new == 1 and "user = user, item = product" in added.notes[0]
    assert np.isnan(tru_py.Suggester(films).users.history("newcomer").ratings).all()


def test_a_day_with_no_rows_adds_nothing(films, graph, tmp_path):
    assert tru_py.add(films, saved(tmp_path / "none.csv", [], "user,item,time")).new == 0
    assert tru_py.add(graph, saved(tmp_path / "old.csv", LATER, LINKS), where="time>9000").new == 0


def test_rows_of_an_array_name_whole_numbers(tmp_path):
    table = saved(tmp_path / "a.csv", [(1, 7, 1), (1, 8, 2), (2, 9, 3)], "user,item,time")
    suggester = tru_py.Suggester(tru_py.compile(table, tmp_path / "a.gguf").output)
    assert suggester.add(np.array([[1, 9, 4.5]])) == 1 and len(suggester.users["1"]) == 3


def test_a_list_is_no_name(graph):
    with pytest.raises(tru_py.TruError, match="a list in place of a name"):
        tru_py.add(graph, [("p3", "p4", 9000), ("p3", ["p5", "p6"], 9001)])
