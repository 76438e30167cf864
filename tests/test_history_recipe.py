"""The recipe for users' histories, and tru eval histories."""

import json

import numpy as np
import pytest
from click.testing import CliRunner
from shoppers import history, purchases, saved, viewings

import tru_py
from tru_py.cli.main import tru
from tru_py.core.pairs import Channel, count_pairs
from tru_py.core.vocabulary import FIRST_WORD
from tru_py.metrics.item_baselines import EASE_RIDGE, ease_weights
from tru_py.reading.inputs import read_input
from tru_py.reading.request import Reading
from tru_py.reference.forward import Forward
from tru_py.runtime import llama_cpp


def read(path):
    return read_input([path], Reading()).data


def ndcg(result):
    return {name: row["ndcg@10"].value for name, row in result.rows.items()}


@pytest.fixture(scope="module")
def groceries(tmp_path_factory):
    return read(saved(tmp_path_factory.mktemp("groceries") / "a.csv", purchases()))


@pytest.fixture(scope="module")
def films(tmp_path_factory):
    table = saved(tmp_path_factory.mktemp("films") / "a.csv", viewings())
    return tru_py.compile(table, table.with_suffix(".gguf")).output


def test_pairs_are_counted_by_gap_row_and_tie(groceries):
    histories, rng = groceries.select(groceries.owners < 20), np.random.default_rng(0)
    histories.times[:] //= 3
    channel = Channel(rng.random(9), rng.random(len(histories.items)), by_tie=2.0)
    expected = np.zeros((len(histories.vocabulary),) * 2)
    for a, b in np.argwhere(histories.owners[:, None] == histories.owners):
        if 0 < abs(b - a) <= 4:
            weight = channel.by_gap[b - a + 4] + 2 * (histories.times[a] == histories.times[b])
            expected[histories.items[a], histories.items[b]] += weight * channel.by_row[[a, b]].prod()
    pairs, few = count_pairs(histories, [channel]), count_pairs(histories, [channel], most=3)
    assert pairs.matrix(pairs.values[:, 0]).toarray() == pytest.approx(expected, rel=1e-4)
    strengths = np.sort(few.matrix(few.values[:, 0]).toarray() / np.sqrt(histories.uses + 1))
    assert strengths[:, -3:] == pytest.approx(
        np.sort(expected / np.sqrt(histories.uses + 1))[:, -3:], rel=1e-4
    )
    assert not strengths[:, :-3].any()


def test_ease_is_a_ridge_regression_of_each_item_on_the_others(groceries):
    kept, weights = ease_weights(groceries, 40)
    held = np.zeros((len(groceries.users), len(groceries.vocabulary)))
    held[groceries.owners, groceries.items] = 1
    others, own = held[:, kept[1:]], held[:, kept[0]]
    expected = np.linalg.solve(others.T @ others + EASE_RIDGE * np.eye(39), others.T @ own)
    assert weights[:, 0] == pytest.approx([0, *expected], abs=1e-5)


@pytest.mark.parametrize("rows", [viewings(1500, 1000), purchases()], ids=["films", "groceries"])
def test_it_beats_every_baseline(rows, tmp_path):
    result = tru_py.evaluate_histories(saved(tmp_path / "a.csv", rows))
    found = ndcg(result)
    assert result.repeats == rows[0][1].startswith("food")
    # A shopper's own counts are the very rule by which the groceries were drawn.
    assert found.pop("tru") > max(value * (0.97 if "usual" in name else 1) for name, value in found.items())


def test_order_is_used_only_where_it_is_real(tmp_path):
    rows = [row[:2] for row in viewings()]
    by_number = sorted(rows, key=lambda row: int(row[1].split()[1]))
    mixed = [rows[at] for at in np.random.default_rng(0).permutation(len(rows))]
    tables = [
        saved(tmp_path / f"{at}.csv", one, "user,item") for at, one in enumerate([rows, by_number, mixed])
    ]
    assert [read(table).habits.ordered for table in tables] == [True, False, False]
    found = ndcg(tru_py.evaluate_histories(tables[1]))
    assert found["tru"] > max(found["item neighbours"], 0.95 * found["EASE"])


def test_ratings_count_where_they_tell_taste_from_noise(tmp_path):
    rng, rows = np.random.default_rng(0), []
    for user, item, time in viewings(1500, 600):
        rows += [(user, f"film {rng.integers(600)}", time - 1 - at, 1) for at in range(rng.integers(3))]
        rows.append((user, item, time, 5))
    tables = (
        saved(tmp_path / "a.csv", rows, "user,item,time,rating"),
        saved(tmp_path / "b.csv", [row[:3] for row in rows]),
    )
    rated, unrated = (ndcg(tru_py.evaluate_histories(table))["tru"] for table in tables)
    assert rated > 1.05 * unrated


def test_the_split_at_a_date_compiles_only_earlier_rows(tmp_path):
    rows = viewings()
    table, early = saved(tmp_path / "a.csv", rows), sum(row[2] < 10**9 + 5 * 86_400 for row in rows)
    for date in ("2001-09-14 01:46:40", 10**9 + 5 * 86_400):
        done = CliRunner().invoke(tru, ["eval", "histories", str(table), "--date", str(date), "--json"])
        counts = json.loads(done.stdout)["counts"]
        assert (counts["training_rows"], counts["test_users"]) == (
            early,
            sum(r[2] // 1000 == 1_000_432 for r in rows),
        )
    for date, message in (("soon", "cannot read the date"), ("1999-01-01", "no user has rows")):
        with pytest.raises(tru_py.TruError, match=message):
            tru_py.evaluate_histories(table, date=date)


def test_the_test_items_do_not_reach_the_model(tmp_path):
    rows = viewings(100, 60)
    lasts = {row[0]: at for at, row in enumerate(rows) if len(history(rows, row[0])) > 2}.values()
    changed = [(row[0], "film 0", row[2]) if at in lasts else row for at, row in enumerate(rows)]
    for name, table in (("a", rows), ("b", changed)):
        tru_py.evaluate_histories(saved(tmp_path / f"{name}.csv", table), output=tmp_path / f"{name}.gguf")
    assert (tmp_path / "a.gguf").read_bytes() == (tmp_path / "b.gguf").read_bytes()


@pytest.mark.parametrize(
    "rows",
    [
        [("u", "a", 1)],
        [("u", "a", 1), ("u", "b", 2), ("v", "a", 1)],
        [(f"u{user}", f"i{user % 7}", 1) for user in range(80)],
        [(f"u{user}", "a", time) for user in range(80) for time in range(3)],
        [(f"u{user}", item, time) for user in range(80) for time, item in enumerate("ab")],
        [("u", f"i{time % 40}", time) for time in range(3000)],
    ],
    ids=["one row", "three rows", "no pairs", "one item", "two items", "one user"],
)
def test_awkward_tables_compile_and_answer(rows, tmp_path):
    tru_py.compile(saved(tmp_path / "a.csv", rows), model := tmp_path / "a.gguf")
    assert len(tru_py.suggest(model)) == len({row[0] for row in rows})
    assert sum(one.probability for one in tru_py.suggest(model, [], k=100)[0].targets) == pytest.approx(1)


@pytest.mark.parametrize("options", [{"size": "250kB"}, {"attention": "clifford"}, {"recipe": "ct0"}])
def test_other_options_still_answer_users(options, tmp_path):
    summary = tru_py.compile(saved(tmp_path / "a.csv", viewings()), tmp_path / "a.gguf", **options)
    assert "size" not in options or summary.bytes <= 250_000
    assert [len(found.targets) for found in tru_py.suggest(summary.output, "viewer1", [])] == [10, 10]


def test_the_certificate_holds_no_step_of_a_history(tmp_path):
    rows = [*viewings(), *(("loner", f"secret{at}", at) for at in range(5))]
    tru_py.compile(saved(tmp_path / "a.csv", rows), model := tmp_path / "a.gguf")
    tokens, probes = tru_py.load(model).vocabulary.tokens, tru_py.inspect(model).certificate["probes"]
    assert probes and not any("secret" in tokens[token] for probe in probes for token in probe["context"])
    assert b"loner" not in model.read_bytes() and b"viewer" not in model.read_bytes()


def test_inspect_splits_a_logit_among_the_earlier_items(films):
    explanation = tru_py.inspect(films, prompt="film␣0 film␣21 film␣40").explanation
    assert [part.name for part in explanation.earlier] == ["film 0", "film 21", "film 40"]
    total = np.sum([part.logits for part in (explanation.parts[0], *explanation.earlier)], axis=0)
    assert total == pytest.approx([candidate.logit for candidate in explanation.candidates])


def test_llama_cpp_agrees_over_the_whole_context(films):
    model = tru_py.load(films)
    drawn = np.random.default_rng(0).integers(FIRST_WORD, len(model.embedding), model.context_length - 1)
    ids = np.append(model.vocabulary.start, drawn)
    expected = Forward(model).logits(ids)[:, FIRST_WORD:]
    for stepwise in (False, True):
        gaps = llama_cpp.logits(films, [ids], stepwise)[0][:, FIRST_WORD:] - expected
        assert (gaps.std(axis=1) / expected.std(axis=1)).max() < 0.05
