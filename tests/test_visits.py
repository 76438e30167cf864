"""Next visits, the order of ties, and dislikes."""

import json

import numpy as np
import pytest
from shoppers import baskets, history, ratings, saved
from test_suggest import run, targets

import tru_py

ROWS = baskets()


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    table = saved(tmp_path_factory.mktemp("shop") / "a.csv", ROWS)
    return tru_py.compile(table, table.with_suffix(".gguf"))


@pytest.fixture(scope="module")
def films(tmp_path_factory):
    rows = ratings()
    rows += [(user, f"horror{at}", at, stars) for user, stars in (("hater", 1), ("fan", 5)) for at in (1, 2)]
    table = saved(tmp_path_factory.mktemp("rated") / "a.csv", rows, "user,item,time,rating")
    return tru_py.compile(table, table.with_suffix(".gguf")).output


def test_a_user_gets_their_staples_and_a_basket_its_partner(shop):
    assert any("visits" in note for note in shop.notes)
    for user in ("home1", "home2", "home3"):
        [found] = tru_py.suggest(shop.output, user, k=3)
        assert all(history(ROWS, user).count(item) >= 3 for item in targets(found))
    partners = [targets(one)[0] for one in tru_py.suggest(shop.output, *([f"food{at}"] for at in range(40)))]
    assert partners == [f"food{at ^ 1}" for at in range(40)]


def test_again_and_new_split_the_items(shop):
    again, new = (
        set(targets(tru_py.suggest(shop.output, "home1", k=500, **{name: True})[0]))
        for name in ("again", "new")
    )
    assert again == set(history(ROWS, "home1")) and not again & new and len(again | new) == 120
    assert "choose one" in run(shop.output, "home1", "--new", "--again").stderr


def test_the_order_of_rows_of_one_time_changes_nothing(shop, tmp_path):
    mixed = [ROWS[at] for at in np.random.default_rng(0).permutation(len(ROWS))]
    other = tru_py.compile(saved(tmp_path / "a.csv", mixed), tmp_path / "a.gguf").output
    assert np.array_equal(tru_py.load(other).embedding, tru_py.load(shop.output).embedding)
    assert tru_py.suggest(other, "home1", "home2") == tru_py.suggest(shop.output, "home1", "home2")


def test_the_evaluation_asks_for_the_next_visit_beside_the_usual_items(tmp_path):
    result = tru_py.evaluate_histories(saved(tmp_path / "a.csv", ROWS))
    found = {name: row["ndcg@10"].value for name, row in result.rows.items()}
    usual = max(value for name, value in found.items() if "usual" in name)
    assert found["tru"] > 0.97 * usual > 2 * found["popularity"]
    assert result.coverage["tru"] > result.coverage["popularity"]


def genres(found):
    return {name.rstrip("0123456789") for name in targets(found)}


def test_a_dislike_leads_away_from_what_is_like_it(films):
    hater, fan = tru_py.suggest(films, "hater", "fan")
    assert (genres(hater), genres(fan)) == ({"romance"}, {"horror"})
    [session] = json.loads(run(films, "--dislike", "horror1", "--dislike", "horror2", "--json").stdout)
    assert [one["target"] for one in session["targets"]] == targets(hater)
    assert "<|tru_disliked|> horror1" in session["prompt"]


def test_a_reason_is_an_exact_share_of_an_item_of_the_history(films):
    for one in tru_py.suggest(films, "fan", why=True)[0].targets:
        assert one.why.basis == "logit" and one.why.names[0] in ("horror1", "horror2") and one.why.share > 0


def test_an_unknown_user_is_told_how_to_ask_for_a_visitor(films):
    assert "For a new visitor" in run(films, "nobody").stderr
