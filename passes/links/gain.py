"""Gain: how much each head counts, fitted on the held-back links given a model of the rest."""

from dataclasses import replace

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.link_prompts import News
from tru_py.core.links import Links
from tru_py.core.prefixes import Prefixes
from tru_py.core.threads import each, evenly, pieces
from tru_py.core.vocabulary import END
from tru_py.passes.circuit.circuit import Circuit, limits
from tru_py.passes.circuit.component import Gains
from tru_py.passes.circuit.gain import fit_gains, sampled_batch
from tru_py.passes.circuit.queries import NodeSolution, Queries
from tru_py.passes.common.ndcg import Shortlists, fit_ndcg
from tru_py.passes.common.softmax import SampledBatch, fit_softmax, joined

QUERIES, BATCH = 4096, 512
NEGATIVES = 2048  # that a batch draws, by the root of their prior
RIVALS = (
    0.1  # the share of the nodes among which a rank is counted, so that answers far down a list count too
)
TEMPERATURE_PENALTY, LEAST_FACTOR = 20.0, 0.1
DESCRIBED_BY = 8  # neighbours at most, as a person would name them


def _live(rest: Links, held: Links, known: Array) -> tuple[list[list[int]], Array]:
    """Each prompt knows the held-back links of earlier times. A node that the rest lacks has a token."""
    assert held.times is not None
    news, links = (
        News(rest.vocabulary),
        list(zip(held.sources.tolist(), held.targets.tolist(), held.times.tolist(), strict=True)),
    )
    asked, added = evenly(len(held), QUERIES), 0
    prompts, targets = [], []
    for at, earlier in zip(asked, held.times.searchsorted(held.times[asked]), strict=True):
        news.add(links[added:earlier])
        (source, target, _), added = links[at], earlier
        if source != target and (known[target] or news.partners(target, 1)):
            described = (
                [source] if known[source] else [node for node in news.neighbours(source) if known[node]]
            )
            prompts.append(news.prompt(source, described)[0])
            targets.append(target)
    return prompts, np.array(targets, int)


def _by_neighbours(rest: Links, held: Links) -> tuple[list[list[int]], Array]:
    """Each source is described by some of its other targets."""
    linked, rng = rest.summed(), np.random.default_rng(0)
    held = held.select(np.diff(linked.indptr)[held.sources] > 0)
    held = held.select(evenly(len(held), QUERIES // 4))
    own = (linked.indices[linked.indptr[source] : linked.indptr[source + 1]] for source in held.sources)
    return [
        [*rng.permutation(targets)[: 1 + rng.integers(DESCRIBED_BY)], END] for targets in own
    ], held.targets


def _for_ranking(circuit: Circuit, batch: SampledBatch, likeliest: Gains) -> Gains:
    """Likelihood trusts a recent contact too little to rank it first. So climb NDCG, and then scale back."""
    used, gains, bounds = (
        batch.features.any(axis=0),
        np.array(list(likeliest.values())),
        limits(circuit.gains),
    )
    places, answers = np.arange(len(batch.rows)) - batch.rows.searchsorted(batch.rows), batch.labels > 0
    features = np.zeros((answers.sum(), places.max() + 1, used.sum()), np.float32)
    counts = np.zeros(features.shape[:2], np.float32)
    features[batch.rows, places], counts[batch.rows, places] = (
        batch.features[:, used],
        RIVALS * np.exp(batch.log_weights),
    )
    lists = Shortlists(
        np.zeros(counts.shape, int), batch.rows[answers], places[answers], np.ones(len(counts)), counts
    )
    bounds[0] = gains
    ranking = fit_ndcg(features, lists, gains[used], bounds[:, used], cut=np.inf)[0]
    one, scaled = (
        np.ones(1),
        replace(batch, features=batch.features[:, used] @ ranking[:, None].astype(np.float32)),
    )
    gains[used] = ranking * fit_softmax([scaled], one, one, one, TEMPERATURE_PENALTY, LEAST_FACTOR)
    return dict(zip(likeliest, gains.tolist(), strict=True))


def link_gains(
    circuit: Circuit, solution: NodeSolution, rest: Links, held: Links, known: Array, prior: Array
) -> Gains:
    prompts, targets = _live(rest, held, known) if held.timed else _by_neighbours(rest, held)
    if not prompts:
        return circuit.first_gains
    nodes, odds = solution.vocabulary.nodes, np.zeros(len(known))
    odds[nodes] = np.exp(prior[nodes] / 2)

    def batch(piece: slice) -> SampledBatch:
        asked, drawn = Prefixes.of(prompts[piece]), np.minimum(1, NEGATIVES * odds / odds.sum())
        drawn[asked.tokens] = odds[asked.tokens] > 0
        return sampled_batch(circuit, Queries(solution.vocabulary, asked, solution), targets[piece], drawn)

    batches = each(batch, pieces(len(prompts), BATCH))
    return _for_ranking(circuit, joined(batches), fit_gains(circuit, batches, circuit.first_gains))
