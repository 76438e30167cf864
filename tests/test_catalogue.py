"""Titles, attributes, filters, and items without rows."""

import json

import pytest
from shoppers import GENRE, saved, viewings
from test_suggest import run, targets

import tru_py

GENRES = ["Drama", "Comedy", "Horror", "Western", "Noir", "Musical", "War", "Crime", "Fantasy", "Sport"]
COLD = {f"film {at}" for at in range(7, 200, GENRE)}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("catalogue")
    saved(
        folder / "ratings.csv", [row for row in viewings() if row[1] not in COLD], "userId,movieId,timestamp"
    )
    films = [
        (f"film {at}", f"Story {at} ({1800 + at})", GENRES[at // GENRE] + "|Short" * (at % 2), 1800 + at)
        for at in range(200)
    ]
    saved(folder / "movies.csv", films, "movieId,title,genres,year")
    return folder


@pytest.fixture(scope="module")
def model(folder, tmp_path_factory):
    output = tmp_path_factory.mktemp("model") / "a.gguf"
    return tru_py.compile(folder / "ratings.csv", output, items=folder / "movies.csv").output


def numbers(found):
    return [int(name.split()[1]) for name in targets(found)]


def test_a_folder_of_both_tables_needs_no_option(folder, model, tmp_path):
    assert tru_py.suggest(tru_py.compile(folder, tmp_path / "a.gguf").output) == tru_py.suggest(model)


@pytest.mark.parametrize("stores", [1, 4])
def test_a_larger_table_about_the_items_is_not_their_catalogue(tmp_path, stores):
    saved(tmp_path / "orders.csv", ["a1", "a2", "b1", "b3"], "user,product_id")
    saved(tmp_path / "products.csv", ["1x", "2y", "3x"], "product_id,brand")
    saved(
        tmp_path / "offers.csv",
        [(at, f"shop {s}") for at in range(5) for s in range(stores)],
        "product_id,store",
    )
    notes = tru_py.compile(tmp_path, dry_run=True).notes
    assert [note for note in notes if note.startswith("catalogue") and "products.csv" in note]


def test_a_folder_of_tables_with_no_header_needs_no_option(tmp_path):
    tables = {
        "ratings.dat": [
            f"{user}::{1 + user * at % 7}::4::{10**9 + at}" for user in range(1, 7) for at in range(4)
        ],
        "movies.dat": [f"{at}::Story {at}, The (19{at}0)::Comedy|Drama" for at in range(1, 8)],
        "users.dat": [f"{user}::F::25::10::4806{user}" for user in range(1, 7)],
        "README": ["These files hold ratings of films."],
    }
    for name, lines in tables.items():
        (tmp_path / name).write_text("\n".join(lines))
    [found] = tru_py.suggest(tru_py.compile(tmp_path, tmp_path / "a.gguf").output, "1")
    assert {one.title for one in found.targets} == {f"Story {at}, The (19{at}0)" for at in (5, 6, 7)}


def test_titles_stand_beside_ids_and_name_items(model):
    assert (
        tru_py.suggest(model, ["the story 3"])
        == tru_py.suggest(model, ["Story 3 (1803)"])
        == tru_py.suggest(model, ["film 3"])
    )
    header, first = run(model, "viewer1", "--csv").stdout.splitlines()[:2]
    assert header == "source,rank,target,probability,title" and ",Story " in first
    assert json.loads(run(model, "viewer1", "--json").stdout)[0]["targets"][0]["title"].startswith("Story ")


def test_filters_come_before_the_top_k(model, tmp_path):
    [found] = tru_py.suggest(model, "viewer1", where=["genre=comedy", "genres!=Short", "year>=1825"], k=5)
    assert len(numbers(found)) == 5 and set(numbers(found)) < set(range(26, 40, 2))
    (tmp_path / "stock.csv").write_text("movieId,count\nfilm 150,1\nfilm 151,2\nfilm 152,9\ngone,1\n")
    (tmp_path / "sold.txt").write_text("Story 151\n")
    for asked in (["viewer1"], ["--similar", "film 0"]):
        done = run(
            model, *asked, "--only", tmp_path / "stock.csv", "--except", tmp_path / "sold.txt", "--json"
        )
        assert {one["target"] for one in json.loads(done.stdout)[0]["targets"]} == {"film 150", "film 152"}
        assert "1 unknown item" in done.stderr
    assert "genres" in run(model, "viewer1", "--where", "colour=red").stderr


def test_an_item_without_rows_is_placed_by_its_attributes(model):
    for found in tru_py.similar(model, *sorted(COLD), k=3):
        assert {number // GENRE for number in numbers(found)} == {int(found.source.split()[1]) // GENRE}
    assert targets(tru_py.suggest(model, ["film 40", "film 41", "film 42"], only=COLD)[0])[0] == "film 47"


def test_a_graph_takes_a_catalogue_and_filters(tmp_path):
    links = saved(tmp_path / "a.csv", ["ab", "ac", "ad", "bc"], "source,target")
    people = saved(tmp_path / "b.csv", [("b", "Bo", "x"), ("c", "Cy", "y"), ("d", "Di", "y")], "id,name,team")
    model = tru_py.compile(links, tmp_path / "a.gguf", items=people).output
    [found] = tru_py.suggest(model, "a", where="team=y", exclude=["Cy"])
    assert [(one.target, one.title) for one in found.targets] == [("d", "Di")]


@pytest.mark.parametrize(("header", "column"), [("item,category", "category"), ("Ware,Regal", "Regal")])
def test_words_above_words_are_a_header(tmp_path, header, column):
    table = saved(
        tmp_path / "a.csv", [("a", "pear"), ("a", "soap"), ("b", "pear"), ("b", "fig")], "user,item"
    )
    items = saved(tmp_path / "b.csv", [("pear", "fruit"), ("soap", "home"), ("fig", "fruit")], header)
    model = tru_py.compile(table, tmp_path / "a.gguf", items=items).output
    assert targets(tru_py.suggest(model, "a")[0]) == ["fig"]
    assert targets(tru_py.suggest(model, "b", where=f"{column}=home")[0]) == ["soap"]


def test_a_catalogue_of_other_items_is_refused(folder, tmp_path):
    with pytest.raises(tru_py.TruError, match="no column of"):
        tru_py.compile(
            folder / "ratings.csv", dry_run=True, items=saved(tmp_path / "a.csv", ["ab"], "id,title")
        )


def test_whole_numbers_with_a_point_are_the_same_ids(tmp_path):
    table = saved(tmp_path / "a.csv", ["a1", "a2", "b1", "b3"], "user,item")
    items = saved(tmp_path / "b.csv", [(f"{at}.0", f"Film {at}") for at in (1, 2, 3)], "item,title")
    model, only = (
        tru_py.compile(table, tmp_path / "a.gguf", items=items).output,
        saved(tmp_path / "c.csv", [["3.0"]], "item"),
    )
    assert run(model, "a", "--only", only, "--csv").stdout.splitlines()[1:] == ["a,1,3,1,Film 3"]
