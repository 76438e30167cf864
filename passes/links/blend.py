"""Blend: the weight of each feature, fitted by a softmax over the links that came next."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from tru_py.core.aliases import Array
from tru_py.core.holdback import split_links
from tru_py.core.links import Links
from tru_py.core.threads import each
from tru_py.passes.common.softmax import SampledBatch, fit_softmax
from tru_py.passes.links.features import (
    Features,
    Snapshot,
    edge_features,
    path_features,
    snapshot,
    target_features,
)
from tru_py.passes.links.history import MEDIUM
from tru_py.passes.links.paths import Cells

FOLDS = 4  # before the held-back one
LARGE = 200_000  # links, from which one fold is plenty
MAX_LINKS = 6000  # that one fold draws
MIN_LINKS = 50  # that it takes to fit anything
OLDER = 0.7  # what a fold weighs beside the one after it
RIDGE = 20.0  # an L2 penalty that decides while a fold has few links
# Each feature of these groups starts from this weight, and the ridge is centred on it. The others: 0.
DEFAULTS = {"received": 0.1, "paths": 0.1, "repeat": 2.0, "repeat × links sent": 0.3, "answer": 0.05}

Weights = Mapping[str, Array]


@dataclass(frozen=True, eq=False)
class Fold:
    """Candidates for the sources of some later links, sorted by source."""

    widths: Mapping[str, int]  # of the groups of features
    batch: SampledBatch  # a row is a source, and a label is how many of the later links a candidate is


def _thinned(
    now: Snapshot, cells: Cells, wanted: Array, counts: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """A sample of the near targets that holds every linked one, and their probabilities."""
    promise = np.sqrt(
        now.crowd * (now.popularity[cells.targets] + cells.paths[:, [0, cells.paths.shape[1] // 2]].sum(1))
    )
    edges = cells.edges[cells.edges >= 0]
    promise[cells.edges >= 0] += 1 + 3 * np.sqrt(
        now.past.sent[edges, MEDIUM] + now.past.received[edges, MEDIUM]
    )
    probabilities = np.minimum(1, promise * wanted[cells.rows] / np.bincount(cells.rows, promise)[cells.rows])
    probabilities[counts > 0] = 1
    kept = np.flatnonzero(rng.random(len(probabilities)) < probabilities)
    return kept, probabilities[kept]


def _far(
    now: Snapshot, sources: Array, wanted: Array, near: csr_array, later: csr_array, rng: np.random.Generator
) -> tuple[Array, Array, Array]:
    """The linked targets that are not near, and a sample of the others: rows, targets and probabilities."""
    # Every kind of node must be drawn now and then, or the fit could favour it unseen.
    known = now.past.degrees > 0
    odds = (now.popularity + 0.5 * now.activity + 0.2 * known / known.sum()) ** 0.8
    odds /= odds.sum()
    rows = np.repeat(np.arange(len(sources)), wanted)
    targets = rng.choice(len(odds), len(rows), p=odds)
    drawn = (near[rows, targets] == 0) & (later[rows, targets] == 0) & (targets != sources[rows])
    rows, targets, linked = rows[drawn], targets[drawn], later.tocoo()
    missed = near[linked.row, linked.col] == 0
    probabilities = np.append(wanted[rows] * odds[targets], np.ones(missed.sum()))
    return np.append(rows, linked.row[missed]), np.append(targets, linked.col[missed]), probabilities


def _stacked(parts: Sequence[tuple[Array, Features]], count: int) -> tuple[dict[str, int], Array]:
    """One matrix from groups of features that each cover some of its rows."""
    widths = {name: group.shape[1] for _, groups in parts for name, group in groups.items()}
    matrix, start = np.zeros((count, sum(widths.values())), np.float32), 0
    for rows, groups in parts:
        block = np.hstack(list(groups.values()))
        matrix[rows, start : start + block.shape[1]] = block
        start += block.shape[1]
    return widths, matrix


def sampled_fold(now: Snapshot, later: Links) -> Fold | None:
    """The features of `now`, labelled by the links of `later`; None if it has no link between known nodes."""
    rng, known = np.random.default_rng(len(later)), now.past.degrees > 0
    later = later.select(known[later.sources] & known[later.targets] & (later.sources != later.targets))
    if not len(later):
        return None
    later = later.select(rng.permutation(len(later))[:MAX_LINKS])
    sources = np.unique(later.sources)
    counts, cells = later.summed(np.ones(len(later)))[sources], now.cells(sources)
    wanted = np.minimum(24 * np.sqrt(counts.sum(axis=1)), 200).astype(np.int64)
    near = csr_array((np.ones(len(cells.rows), np.int8), (cells.rows, cells.targets)), shape=counts.shape)
    kept, probabilities = _thinned(now, cells, wanted, counts[cells.rows, cells.targets], rng)
    far_rows, far_targets, far_probabilities = _far(now, sources, wanted, near, counts, rng)
    rows, targets = np.append(cells.rows[kept], far_rows), np.append(cells.targets[kept], far_targets)
    order = np.argsort(rows, kind="stable")
    places = np.argsort(order)
    pairs, edges = (sources[cells.rows[kept]], cells.targets[kept], cells.paths[kept]), cells.edges[kept]
    tied = np.flatnonzero(edges >= 0)
    parts = [
        (places, target_features(now, targets)),
        (places[: len(kept)], path_features(now, *pairs)),
        (places[tied], edge_features(now, pairs[0][tied], pairs[1][tied], pairs[2][tied], edges[tied])),
    ]
    log_weights = -np.log(np.append(probabilities, far_probabilities))
    widths, features = _stacked(parts, len(rows))
    return Fold(widths, SampledBatch(features, rows[order], counts[rows, targets][order], log_weights[order]))


def blend(folds: Sequence[Fold], start: Weights | None = None) -> Weights | None:
    """The weights that best explain the folds, newest first; None if they hold too few links."""
    if sum(fold.batch.labels.sum() for fold in folds) < MIN_LINKS:
        return None
    widths, shares = folds[0].widths, OLDER ** np.arange(len(folds))
    anchor = np.concatenate([np.full(width, DEFAULTS.get(name, 0.0)) for name, width in widths.items()])
    weights = np.concatenate(list(start.values())).astype(float) if start else np.zeros_like(anchor)
    weights = fit_softmax([fold.batch for fold in folds], shares, weights, anchor, RIDGE)
    groups = np.split(weights.astype(np.float32), np.cumsum(list(widths.values()))[:-1])
    return dict(zip(widths, groups, strict=True))


def weighed(features: Features, weights: Weights | None) -> Array:
    """The weighted sum of some groups of features. Without fitted weights, the defaults serve."""
    if weights is None:
        weights = {
            name: np.full(group.shape[1], DEFAULTS.get(name, 0), np.float32)
            for name, group in features.items()
        }
    return np.sum([group @ weights[name] for name, group in features.items()], axis=0)


def earlier_folds(links: Links) -> list[Fold]:
    """Each from a tenth of the links, given the rest, of which the next fold takes a tenth again."""
    splits = []
    for _ in range(FOLDS if len(links) < LARGE else 1):
        splits.append(split_links(links))
        links = splits[-1][0]
    return [fold for fold in each(lambda split: sampled_fold(snapshot(split[0]), split[1]), splits) if fold]
