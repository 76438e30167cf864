"""Ranking metrics, and tru eval links, pussy and walks."""

import json

import networkx as nx
import numpy as np
import pytest
from click.testing import CliRunner
from graphs import messages, read, write_messages
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import mannwhitneyu, rankdata

import tru_py
from tru_py.cli.main import tru
from tru_py.core.vocabulary import END, FIRST_WORD
from tru_py.evaluation.links import baselines, read_graph, split_for_test
from tru_py.evaluation.walk_counts import WalkCounts
from tru_py.evaluation.walks import sample_walks
from tru_py.metrics.links import link_figures, link_trial
from tru_py.metrics.ranking import auc, bootstrap, bootstrap_auc, mean_ranks
from tru_py.metrics.scorers import DotProducts

SCORES = st.lists(st.integers(0, 4).map(float), min_size=1, max_size=20).map(np.array)


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return write_messages(tmp_path_factory.mktemp("links") / "messages.csv")


@given(SCORES, SCORES)
def test_ranks_and_auc_agree_with_scipy(scores, others):
    places = np.arange(len(scores))
    assert mean_ranks(scores[None], places, 0 * places).tolist() == rankdata(-scores).tolist()
    assert auc(scores, others) == pytest.approx(
        mannwhitneyu(scores, others).statistic / scores.size / others.size
    )


def test_a_nan_is_an_error():
    with pytest.raises(tru_py.TruError, match="NaN"):
        mean_ranks(np.array([[1, np.nan]]), np.array([0]))
    with pytest.raises(tru_py.TruError, match="NaN"):
        auc(np.ones(2), np.array([np.nan]))


def test_intervals_have_the_width_that_theory_gives():
    rng = np.random.default_rng(0)
    mean, area = bootstrap(rng.normal(size=2500)), bootstrap_auc(rng.random(300), rng.random(300))
    assert mean.high - mean.low == pytest.approx(3.92 / 50, rel=0.1)
    assert area.high - area.low == pytest.approx(3.92 * (2 / 300 / 12) ** 0.5, rel=0.1)


def test_scores_that_all_tie_are_at_chance(table):
    _, earlier, later = split_for_test(read(table).data)
    silent = np.zeros((len(earlier.vocabulary), 1))
    figures = link_figures(link_trial(earlier, later), DotProducts(silent, silent))
    assert (figures["mrr"], figures["auc"], figures["hits@10"]) == pytest.approx((1 / 100, 0.5, 0))


def test_scorers_agree_with_themselves_on_rows_and_pairs(table):
    links = read(table).data
    sources, targets = np.random.default_rng(0).integers(FIRST_WORD, 200, (2, 500))
    for scorer in baselines(links).values():
        assert scorer.pairs(sources, targets) == pytest.approx(scorer.rows(sources)[np.arange(500), targets])


def test_the_model_beats_every_heuristic_and_its_mrr_is_that_of_suggest(table, tmp_path):
    result = tru_py.evaluate_links(table, output=tmp_path / "a.gguf")
    model, *rivals = result.rows.values()
    assert len(rivals) == 6
    for measure in ("mrr", "new_mrr", "auc"):
        assert model[measure].high > model[measure].value > max(rival[measure].value for rival in rivals)
    pairs = [(f"p{source}", f"p{target}") for source, target in messages()]
    for measure, new in (("mrr", False), ("new_mrr", True)):
        found = tru_py.suggest(tmp_path / "a.gguf", k=200, new=new)
        ranked = {one.source: [best.target for best in one.targets] for one in found}
        asked = [pair for pair in pairs[3600:] if not (new and pair in pairs[:3600])]
        plainly = np.mean([1 / (1 + ranked[source].index(target)) for source, target in asked])
        assert model[measure].value == pytest.approx(plainly, rel=1e-2)


def test_the_test_links_do_not_reach_the_model(table, tmp_path):
    (tmp_path / "first.csv").write_text("".join(table.read_text().splitlines(True)[:3601]))
    tru_py.evaluate_links(table, output=tmp_path / "a.gguf", recipe="ct0")
    tru_py.compile(tmp_path / "first.csv", tmp_path / "b.gguf", recipe="ct0")
    assert (tmp_path / "a.gguf").read_bytes() == (tmp_path / "b.gguf").read_bytes()


def test_eval_links_prints_a_table_for_a_graph_without_times(tmp_path):
    nx.write_edgelist(nx.watts_strogatz_graph(100, 8, 0.1, seed=0), tmp_path / "a.txt")
    result = CliRunner().invoke(tru, ["eval", "links", str(tmp_path / "a.txt")])
    assert result.exit_code == 0
    assert all(word in result.stdout for word in ("predictive GGUF", "Adamic-Adar", "hits@10", "at random"))


def test_pussy_agrees_with_a_dense_implementation(tmp_path):
    pairs, path = messages(1500, 120), tmp_path / "pussy_links.jsonl"
    lines = [
        json.dumps({"h": at // 3, "f": f"Qm{s:03}", "t": f"Qm{t:03}"}) for at, (s, t) in enumerate(pairs)
    ]
    path.write_text("\n".join(lines[750:] + lines[:750]))
    result = json.loads(CliRunner().invoke(tru, ["eval", "pussy", str(path), "--json"]).stdout)
    rows = {row["score"]: row for row in result["rows"]}
    assert {"ct0 GGUF", "predictive GGUF"} < rows.keys() and not result["matches_upstream"]
    assert rows["directed 2-hop, k = 16"]["published_auc"] == "0.742"

    counts, whole = np.zeros((2, 120, 120))
    np.add.at(counts, tuple(np.array(pairs[:1350]).T), 1)
    np.add.at(whole, tuple(np.array(pairs).T), 1)
    assert result["counts"]["nodes"] == 120
    leaving, focus = counts.sum(axis=1), np.full(120, 1 / 120)
    for _ in range(500):
        focus = (
            0.85 * (focus @ (counts / np.maximum(leaving, 1)[:, None]) + focus[leaving == 0].sum() * focus)
            + 0.15 / 120
        )
    scaled = counts / counts.max()
    left, values, right = np.linalg.svd(np.sqrt(np.outer(focus, focus)) * (scaled + scaled @ scaled / 2))
    positives = tuple(np.array(pairs[1350:]).T)
    novel = (counts + counts.T)[positives] == 0
    negatives = tuple(
        np.array(link_trial(*split_for_test(read_graph(path, None, None)[0])[1:]).negatives) - FIRST_WORD
    )
    assert len(negatives[0]) == 5 * 150 and not (whole + whole.T + np.eye(120))[negatives].any()
    directed = left[:, :16] * values[:16] @ right[:16]
    for name, scores in (("directed 2-hop, k = 16", directed), ("popularity φ·φ", np.outer(focus, focus))):
        wins = (1 + np.sign(scores[positives][:, None] - scores[negatives])) / 2
        assert rows[name]["auc"]["value"] == pytest.approx(wins.mean(), abs=2e-3)
        assert rows[name]["novel_auc"]["value"] == pytest.approx(wins[novel].mean(), abs=2e-3)


def test_pussy_without_a_file_says_where_to_get_it():
    result = CliRunner().invoke(tru, ["eval", "pussy"])
    assert result.exit_code == 2 and "github.com/cyberia-to/tru" in result.stderr


def test_sampled_walks_follow_links_by_weight(tmp_path):
    (tmp_path / "a.csv").write_text("from,to,weight\na,b,3\na,c,1\nb,a,1e12\n")
    ids = sample_walks(read(tmp_path / "a.csv").data, np.random.default_rng(0))
    a, b, c = FIRST_WORD + np.arange(3)
    counts = WalkCounts(ids, FIRST_WORD + 3)
    assert set(zip(*counts.pairs.nonzero(), strict=True)) == {(a, b), (a, c), (b, a)} and ids[-1] == END
    assert counts.first_order(np.array([a]))[0, b] == pytest.approx(0.75, abs=0.02)
    assert counts.second_order(np.array([b, c, END]), np.array([a, c, b])).sum(axis=1) == pytest.approx(1)


def test_the_full_forward_uses_the_node_before_last(tmp_path):
    rng = np.random.default_rng(0)
    routes = [f"in{route},hub{route % 3},out{route}" for route in range(30)]
    walks = (",".join(rng.choice(routes, 2)) + "\n" for _ in range(1500))
    (tmp_path / "a.walks").write_text("".join(walks))
    rows = tru_py.evaluate_walks(tmp_path / "a.walks").rows
    for simpler in ("embedding alone", "first-order counts"):
        assert rows["full forward"]["mrr"].low > rows[simpler]["mrr"].high
        assert rows["full forward"]["perplexity"].high < rows[simpler]["perplexity"].low


def test_eval_walks_samples_walks_from_links(table):
    result = CliRunner().invoke(tru, ["eval", "walks", str(table), "--recipe", "ct0"])
    assert result.exit_code == 0
    assert "sampled from the links" in result.stdout and "second-order counts" in result.stdout
