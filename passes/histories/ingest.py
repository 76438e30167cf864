"""Ingest: the counts of a table that the other passes read."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from tru_py.core.aliases import Array
from tru_py.core.histories import Histories
from tru_py.core.pairs import Channel, Pairs, count_pairs
from tru_py.core.vocabulary import Vocabulary
from tru_py.metrics.item_baselines import ease_weights
from tru_py.passes.common.sparse import rows_of
from tru_py.passes.histories.weights import TRANSITIONS, Mix

REACH = 30  # rows; further pairs of an ordered history add little
WIDEST_REACH, PAIR_BUDGET = 255, 300_000_000  # without an order all pairs count alike, as time allows
GAP_POWER, TOPIC_GAP_POWER = 0.8, 0.6  # a topic lasts longer than a transition
TOPIC_BACKWARD = 0.4  # a topic is nearly symmetric, so a pair also counts this much in reverse
TYPICAL_LENGTH, LENGTH_POWER = 6, 0.3  # a pair says less in a long history
FLAT_LENGTH_POWER, FLAT_WEIGHT = 0.6, 0.5  # without an order, which gives a row about the same total
MAX_CELLS, LEAST_NEIGHBOURS = 12_000_000, 64  # bound the spine's time and memory
ROW_POWER, COLUMN_POWER, SMOOTHING = 0.5, 0.35, 3  # a transition is divided by its items' uses to these
REGRESSED_ITEMS = 4000  # the most popular; the regression inverts a dense matrix of them
RARE = 0.3  # added to a weighted count under a logarithm
HALF_LIFE = 0.05  # of the trend, as a share of the table's rows
PSEUDO_ROWS = 5  # draw an item's own mean to the table's


@dataclass(frozen=True, eq=False)
class Cooccurrences:
    vocabulary: Vocabulary
    uses: Array
    together: csr_array  # what the spine factorises
    transitions: Pairs  # normalised
    channels: tuple[str, ...]  # the names of the transitions' channels
    repeats: Mapping[str, Array]  # (tokens,) each: how readily an item comes back
    priors: Mapping[str, Array]  # (tokens,) each

    def summed(self, mix: Mix) -> csr_array:
        return self.transitions.matrix(self.transitions.values @ mix.weights(self.channels))

    def as_one_channel(self, mix: Mix) -> "Cooccurrences":
        return replace(
            self,
            transitions=replace(self.transitions, values=self.summed(mix).data[:, None]),
            channels=(TRANSITIONS,),
        )


def _item_means(histories: Histories, values: Array) -> Array:
    """Each item's mean of a value of its rows, less the table's."""
    sums = np.bincount(histories.items, values - values.mean(), len(histories.vocabulary))
    return sums / (histories.uses + PSEUDO_ROWS)


def _liking(histories: Histories) -> Array | None:
    """Each row's rating in standard deviations, 0 where it has none. None if ratings do not differ."""
    if histories.ratings is None:
        return None
    rated = np.isfinite(histories.ratings)
    given = histories.ratings[rated].astype(float)
    if not rated.any() or given.min() == given.max():
        return None
    return np.where(rated, np.clip((histories.ratings - given.mean()) / given.std(), -3, 3), 0)


def _priors(histories: Histories, ordered: bool) -> dict[str, Array]:
    weights = {"popularity": np.ones(len(histories.items))}
    if ordered:
        weights["late popularity"] = 1 / (histories.ages + 1)
    if histories.times is not None:
        _, moments, rows = np.unique(histories.times, return_inverse=True, return_counts=True)
        weights["trend"] = 0.5 ** ((1 - np.cumsum(rows) / rows.sum()) / HALF_LIFE)[moments]
    tokens = len(histories.vocabulary)
    priors = {name: np.log(np.bincount(histories.items, own, tokens) + RARE) for name, own in weights.items()}
    if ordered:  # an item that comes late in histories is new, or is where they lead
        priors["lateness"] = _item_means(
            histories, -(histories.ages + 0.5) / histories.lengths[histories.owners]
        )
    return priors


def _channels(histories: Histories, ordered: bool, liking: Array | None) -> dict[str, Channel]:
    """The first is the spine's. A pair has two rows, so each takes half of a power of the length."""
    lengths = (histories.lengths[histories.owners] / TYPICAL_LENGTH).astype(np.float32)
    reach = REACH if ordered else int(np.clip(PAIR_BUDGET // (2 * len(lengths)), REACH, WIDEST_REACH))
    gaps = np.arange(-reach, reach + 1)
    main = beside = Channel(np.full(len(gaps), FLAT_WEIGHT), lengths ** (-FLAT_LENGTH_POWER / 2))
    channels = {"together": beside, "beside": beside}
    if ordered:
        near, by_row = np.maximum(np.abs(gaps), 1) ** -GAP_POWER, lengths ** (-LENGTH_POWER / 2)
        topical = np.maximum(np.abs(gaps), 1) ** -TOPIC_GAP_POWER * np.where(gaps > 0, 1, TOPIC_BACKWARD)
        main = Channel(near * (gaps > 0), by_row)
        channels |= {
            "together": Channel(topical, np.ones_like(by_row)),
            "later": main,
            "next": Channel(1.0 * (gaps == 1), by_row),
            "earlier": Channel(near * (gaps < 0), by_row),
        }
    if histories.times is not None and ordered:
        channels["at once"] = Channel(np.zeros(len(gaps)), main.by_row, by_tie=1.0)
    if liking is not None:
        channels["liked"] = Channel(main.by_gap, main.by_row * (liking >= 0))
    return channels


def _regressed(histories: Histories, cells: csr_array) -> Array:
    """Each cell's weight in a regression of an item on the rest of a history, where like items share one."""
    kept, weights = ease_weights(histories, REGRESSED_ITEMS)
    places = np.full(len(histories.vocabulary), len(kept), np.int32)
    places[kept] = np.arange(len(kept))
    return np.pad(weights, (0, 1))[places[rows_of(cells)], places[cells.indices]]


def ingest(histories: Histories) -> Cooccurrences:
    """A dislike counts in its item's mean rating, and in nothing else."""
    liking, tokens, ordered = _liking(histories), len(histories.vocabulary), histories.habits.ordered
    ratings = {} if liking is None else {"rating": _item_means(histories, liking)}
    if liking is not None and not (kept := ~(histories.liking < 0)).all() and kept.any():
        histories, liking = histories.select(kept), liking[kept]
    channels = _channels(histories, ordered, liking)
    pairs = count_pairs(histories, list(channels.values()), max(MAX_CELLS // tokens, LEAST_NEIGHBOURS))
    together, uses = pairs.matrix(pairs.values[:, 0].copy()), (histories.uses + SMOOTHING).astype(np.float32)
    scales = (uses**-ROW_POWER)[rows_of(together)] * (uses**-COLUMN_POWER)[pairs.columns]
    names, values = tuple(channels)[1:], pairs.values[:, 1:] * scales[:, None]
    if not ordered:
        names, values = (*names, "regressed"), np.column_stack([values, _regressed(histories, together)])
    transitions = Pairs(pairs.starts, pairs.columns, values)
    priors = _priors(histories, ordered) | ratings
    repeats = (
        {"repeat": np.ones(tokens), "staple": _item_means(histories, histories.returns)}
        if histories.habits.repeats
        else {}
    )
    return Cooccurrences(histories.vocabulary, histories.uses, together, transitions, names, repeats, priors)
