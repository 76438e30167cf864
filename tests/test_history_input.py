"""Tables of users and items."""

from datetime import UTC, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from click.testing import CliRunner
from graphs import messages, read, triples
from prose import saved
from scipy.sparse import csr_array

import tru_py
from tru_py.cli.main import tru
from tru_py.core import known_links
from tru_py.core.errors import TruError
from tru_py.core.vocabulary import FIRST_WORD, UNKNOWN
from tru_py.reading.inputs import read_input
from tru_py.reading.request import Reading
from tru_py.tokenizing.words import node_names

NOON = int(datetime(2024, 3, 15, 12, tzinfo=UTC).timestamp())
ROWS = [(3, 3, 4, NOON + 60), (1, 7, 0, NOON), (3, 1, -1, NOON), (1, 3, 5, NOON), (3, 7, 2, NOON + 30)]
EXPECTED = {"1": ["7", "3"], "3": ["1", "7", "3"]}
HEADER = ("userId", "movieId", "rating", "timestamp")


def table(header=HEADER, separator=",", rows=ROWS):
    return "".join(separator.join(map(str, row)) + "\n" for row in [header] * bool(header) + rows)


def as_sets(found):
    return {user: sorted(items) for user, items in by_user(found).items()}


def by_user(found):
    histories, names = found.data, [None] * FIRST_WORD + node_names(found.data.vocabulary)
    parts = np.split(histories.items, histories.starts[1:-1])
    return {user: [names[item] for item in part] for user, part in zip(histories.users, parts, strict=True)}


def assert_is_the_table(found):
    assert (found.format, found.counts) == ("histories", {"users": 2, "items": 3, "rows": 5})
    assert by_user(found) == EXPECTED
    assert found.data.ratings.tolist() == [0, 5, -1, 2, 4]
    assert (found.data.times - NOON).tolist() == [0, 0, 0, 30, 60]
    assert [array.dtype for array in (found.data.items, found.data.times, found.data.ratings)] == [
        "i4",
        "f8",
        "f4",
    ]


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("ratings.csv", table(), {}),
        ("a.inter", table(("user_id:token", "item_id:token", "rating:float", "timestamp:float"), "\t"), {}),
        ("a.csv", table(("reviewerID", "asin", "overall", "unixReviewTime")), {}),
        ("a.csv", "Loans in March\n\n" + table(("User-ID", "ISBN", "Book-Rating", "Date"), ";"), {}),
        ("a.csv", table(("PLAYLIST", "Track Name", "plays", "added_at")), {}),
        (
            "a.csv",
            table(("id", "book", "reader", "stars", "time"), rows=[(9, i, u, *r) for u, i, *r in ROWS]),
            {},
        ),
        ("out.a", "% bip weighted\n% 5 2 3\n" + table(None, " "), {}),
        ("ratings.dat", table(None, "::"), {}),
        ("u.data", table(None, "\t"), {"format": "histories"}),
        ("a.csv", table(None), {"columns": "user,item,rating,time"}),
        ("a.csv", table(("A", "B", "C", "D")), {"columns": "item=b,user=A,time=D,rating=C"}),
    ],
    ids=range(11),
)
def test_every_spelling_gives_the_same_histories(name, content, options, tmp_path):
    found = read(saved(tmp_path / name, content), **options)
    assert_is_the_table(found)
    assert found.digest == read(saved(tmp_path / "plain.csv", table())).digest


def test_every_kind_of_table_gives_the_same_histories(tmp_path):
    frame = pl.DataFrame(ROWS, HEADER, orient="row")
    dated = frame.with_columns(pl.from_epoch("timestamp"), review=pl.lit("I liked it a lot."))
    frame.write_json(tmp_path / "a.json")
    dated.write_ndjson(tmp_path / "a.jsonl")
    dated.write_csv(tmp_path / "a.csv")
    dated.write_parquet(tmp_path / "a.parquet")
    for source in (*tmp_path.iterdir(), frame, dated.lazy(), pd.DataFrame(ROWS, columns=HEADER)):
        assert_is_the_table(read(source))


def test_a_few_rows_without_times_show_no_order(tmp_path):
    found = read(saved(tmp_path / "a.csv", "session,page,price\nb,z,9\na,y,30\n,x,1\nb,x,9\nb,z,700\n"))
    assert (
        as_sets(found) == {"a": ["y"], "b": ["x", "z", "z"]} and "no order: a history is a set" in found.notes
    )
    assert found.data.times is None and found.data.ratings is None
    assert "left out: 1 row with no user" in found.notes


def test_an_empty_rating_is_nan(tmp_path):
    ratings = read(saved(tmp_path / "a.csv", "user;item;rating\na;x;\nb;y;3,5\n")).data.ratings
    np.testing.assert_array_equal(ratings, [np.nan, 3.5])


@pytest.mark.parametrize(
    "content",
    ["1 1 2 3\n2 6 7 1 2 4\n3 4\n4 2 1\n", "1 1 2 3 9\n2 6 7 1 2\n", "ann,x,y,x\nbo,y,,\ncy,x,y,\n"],
)
def test_a_line_may_hold_a_user_and_all_its_items(content, tmp_path):
    rows = [line.replace(",", " ").split() for line in content.splitlines()]
    assert as_sets(read(saved(tmp_path / "a.txt", content), format="histories")) == {
        r[0]: sorted(r[1:]) for r in rows
    }


def test_a_matrix_that_is_not_square_has_users_in_its_rows():
    assert by_user(read(csr_array([[0, 1, 2], [3, 0, 0]]))) == {"0": ["1", "2"], "1": ["0"]}


def test_the_vocabulary_holds_the_items_alone(tmp_path):
    vocabulary = read(saved(tmp_path / "a.csv", "user,item\nann,x\nann,y\n")).data.vocabulary
    assert node_names(vocabulary) == ["x", "y"]
    assert known_links.KEY not in vocabulary.entries and "ann" not in str(vocabulary.entries)


def test_a_newer_table_is_read_in_the_tokens_of_a_model(tmp_path):
    vocabulary = read(saved(tmp_path / "a.csv", "user,item\nann,x\nann,y\n")).data.vocabulary
    found = read_input(
        [saved(tmp_path / "b.csv", "user,item\nbo,y\nbo,new\n")], Reading(), vocabulary=vocabulary
    )
    assert found.data.vocabulary is vocabulary and found.data.items.tolist() == [FIRST_WORD + 1, UNKNOWN]
    assert "mentions of nodes that the model lacks: 1" in found.notes


def test_as_links_it_is_one_graph(tmp_path):
    path = saved(tmp_path / "a.csv", table())
    graph = read(path, format="links")
    assert triples(graph) == [("1", "3", 5), ("3", "7", 2), ("3", "3", 4)]
    assert read(path, columns="source,target,weight,time").digest == graph.digest
    assert "users and items as one graph, with 2 names in common" in graph.notes
    assert read_input([path], Reading(), vocabulary=graph.data.vocabulary).digest == graph.digest


def test_a_folder_of_movielens_is_its_ratings(tmp_path):
    saved(tmp_path / "README.txt", "Ratings of films.\n")
    saved(tmp_path / "ratings.csv", table())
    saved(tmp_path / "movies.csv", "movieId,title,genres\n" + "1,Heat (1995),Crime\n" * 5)
    assert_is_the_table(read(tmp_path))
    saved(tmp_path / "tags.csv", f"userId,movieId,tag,timestamp\n1,3,funny,{NOON}\n")
    assert_is_the_table(found := read(tmp_path))
    assert any(name.endswith("tags.csv") for name in found.skipped)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("user,item\n", "no history"),
        ("user,item\na,x\nb\n", "line 3: the item is missing"),
        ("user,item,rating\na,x,good\n", "line 2: the rating 'good' is not a finite number"),
        ("user,item,rating\na,x,1e60\n", "line 2: the rating '1e60' is beyond"),
    ],
)
def test_faults_are_named(content, message, tmp_path):
    with pytest.raises(TruError, match=message):
        read(saved(tmp_path / "a.csv", content))


def test_histories_compile_and_certify_without_the_users(tmp_path):
    rows = [(f"visitor{user}", f"p{item}") for user, item in messages(1500, 60)]
    path, model = saved(tmp_path / "a.csv", table(("user", "item"), rows=rows)), tmp_path / "m.gguf"
    done = CliRunner().invoke(tru, ["compile", str(path), "-o", str(model)])
    assert "histories: 60 users, 60 items, 1,500 rows" in done.stdout
    assert b"visitor" not in model.read_bytes()
    assert tru_py.evaluate_walks(path).counts["training_walks"] == 54
    report = tru_py.certify(model, data=path)
    assert report.holds and "the model's own input" in str(report.checks)
