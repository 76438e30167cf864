"""`tru eval pussy`: upstream's protocol for the space-pussy cyberlinks, with its published figures."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from tru_py.core.errors import TruError
from tru_py.core.links import Links
from tru_py.core.options import Options
from tru_py.core.progress import stage
from tru_py.evaluation.links import ct0_sides, read_graph, split_for_test, trial_counts
from tru_py.evaluation.written import written_model
from tru_py.metrics.links import auc_samples, link_trial
from tru_py.metrics.ranking import Estimate, bootstrap_auc
from tru_py.metrics.scorers import DotProducts, LinkScorer, Logits

WHERE = (
    "eval/data/pussy_links.jsonl in https://github.com/cyberia-to/tru, "
    "at commit de5e5517ed741d5d633519fa9686c2f242f623c7"
)
RANKS = (16, 64)
PUBLISHED_COUNTS = {"nodes": 30_017, "training_links": 43_533, "test_links": 519, "novel": 372}
PUBLISHED = {
    "symmetric E·E, k = 16": ("0.52–0.56", "about 0.53"),
    "directed 1-hop, k = 16": ("0.634", "0.544"),
    "directed 2-hop, k = 16": ("0.742", "0.687"),
    "popularity φ·φ": ("0.866", "0.864"),
}


@dataclass(frozen=True)
class PussyRow:
    score: str
    auc: Estimate | None
    novel_auc: Estimate | None
    published_auc: str | None
    published_novel_auc: str | None


@dataclass(frozen=True)
class PussyEvaluation:
    counts: Mapping[str, int]
    matches_upstream: bool  # whether the counts are those of the data behind the published figures
    rows: tuple[PussyRow, ...]


def _upstream_scorers(links: Links) -> Iterator[tuple[str, LinkScorer]]:
    for rank in RANKS:
        one_hop, focus = ct0_sides(links, rank, two_hop=0)
        yield f"symmetric E·E, k = {rank}", DotProducts(one_hop.left, one_hop.left)
        yield f"directed 1-hop, k = {rank}", one_hop
        yield f"directed 2-hop, k = {rank}", ct0_sides(links, rank)[0]
    yield "popularity φ·φ", DotProducts(focus[:, None], focus[:, None])


def evaluate_pussy(inputs: Any = None) -> PussyEvaluation:
    """Temporal and novel AUC on JSON Lines of {"h": height, "f": source, "t": target}."""
    if inputs is None:
        raise TruError(f"give the file of links, which tru does not ship: it is {WHERE}")
    links, _ = read_graph(inputs, None, None)
    if not links.timed:
        raise TruError('this protocol needs heights, as in {"h": 12, "f": "source", "t": "target"}')
    read, earlier, later = split_for_test(links)
    trial = link_trial(earlier, later, loops=True)

    def row(name: str, scorer: LinkScorer) -> PussyRow:
        found = {measure: bootstrap_auc(*sides) for measure, sides in auc_samples(trial, scorer).items()}
        return PussyRow(name, found.get("auc"), found.get("novel_auc"), *PUBLISHED.get(name, (None, None)))

    with stage("upstream's scores"):
        rows = [row(name, scorer) for name, scorer in _upstream_scorers(earlier)]
    rows += [
        row(f"{name} GGUF", Logits(written_model(read, Options(name)))) for name in ("ct0", "predictive")
    ]
    counts = trial_counts(earlier, trial)
    return PussyEvaluation(counts, PUBLISHED_COUNTS.items() <= counts.items(), tuple(rows))
