"""`tru eval histories`: each user's next item, from the written file and by the usual recommenders."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from tru_py.core.aliases import Array, PathLike
from tru_py.core.errors import TruError
from tru_py.core.histories import Histories
from tru_py.core.options import Options, parse_size
from tru_py.core.progress import stage
from tru_py.core.threads import evenly
from tru_py.evaluation.written import written_model
from tru_py.metrics import item_baselines
from tru_py.metrics.histories import TOP, answer_ranks, hits, ndcg
from tru_py.metrics.next_item import NextItem
from tru_py.metrics.ranking import Estimate, bootstrap
from tru_py.passes.sequence.histories.order import has_order, shuffled
from tru_py.reading.columns.times import moment_among
from tru_py.reading.inputs import listed, read_input
from tru_py.reading.request import Reading
from tru_py.storage.outputs import GGUF, check_output
from tru_py.tokenizing.nodes import histories_input
from tru_py.tokenizing.words import node_names

MAX_SCORES = 2**30  # users × items; past it, evenly spaced users are tested
MODEL = "tru"


@dataclass(frozen=True)
class HistoryEvaluation:
    """`rows` maps each recommender to its hits@10 and ndcg@10."""

    split: str  # "leave-one-out" or "date"
    repeats: bool  # whether a history's own items were candidates
    counts: Mapping[str, int]
    notes: tuple[str, ...]
    rows: Mapping[str, Mapping[str, Estimate]]


def leave_one_out(histories: Histories) -> tuple[Array, Array]:
    """A mask of the training rows, and the test rows. The row before a test row is only in its prompt."""
    tested = histories.lengths > 2
    if not tested.any():
        raise TruError("too few rows to evaluate: no user has three")
    return (histories.ages > 1) | ~tested[histories.owners], histories.starts[1:][tested] - 1


def at_date(histories: Histories, date: str) -> tuple[Array, Array]:
    """A mask of the rows before the date, and the first later row of each user who has both."""
    if histories.times is None:
        raise TruError("--date needs a table with times")
    training = histories.times < moment_among(date, histories.times)
    rows = 1 + np.flatnonzero(training[:-1] & ~training[1:] & (histories.ages[:-1] > 0))
    if not len(rows):
        raise TruError(f"no user has rows both before {date} and from then on")
    return training, rows


def evaluate_histories(
    inputs: Any,
    *,
    date: str | float | None = None,
    recipe: str = "predictive",
    size: str | int | None = None,
    output: PathLike | None = None,
    columns: str | None = None,
    encoding: str | None = None,
    where: str | Sequence[str] = (),
) -> HistoryEvaluation:
    """Compile the earlier rows, and rank each user's next. The options are those of `tru eval histories`."""
    options = Options(recipe, None if size is None else parse_size(size))
    if output is not None:
        check_output(output, GGUF, listed(inputs))
    read = read_input(
        listed(inputs), Reading("histories", columns=columns, encoding=encoding, where=tuple(listed(where)))
    )
    histories = read.data
    assert isinstance(histories, Histories)
    notes, items = list(read.notes), read.counts["items"]
    if date is None and not has_order(histories):
        histories = shuffled(histories)
        notes.append("the rows have no order, so each user's test item is drawn at random")
    kept, rows = leave_one_out(histories) if date is None else at_date(histories, str(date))
    training, rows = histories.select(kept), rows[evenly(len(rows), MAX_SCORES // items)]
    names = pl.Series(node_names(histories.vocabulary))
    scorer = NextItem(written_model(histories_input(training, names), options, output))
    with stage("baselines"):
        recommenders = {
            MODEL: scorer.logits,
            "popularity": item_baselines.popularity(training),
            "item neighbours": item_baselines.item_neighbours(training),
            **item_baselines.ease(training),
        }
    with stage("scores"):
        repeats, figures = training.repeats, {}
        for name, recommender in recommenders.items():
            ranks = answer_ranks(recommender, histories, rows, repeats, scorer.batch)
            figures[name] = {f"hits@{TOP}": bootstrap(hits(ranks)), f"ndcg@{TOP}": bootstrap(ndcg(ranks))}
    if repeats:
        notes.append("items repeat, so a history's own items are candidates too")
    if items > item_baselines.EASE_ITEMS:
        notes.append(f"EASE knows the {item_baselines.EASE_ITEMS:,} most popular items only")
    counts = {"items": items, "training_rows": len(training.items), "test_users": len(rows)}
    return HistoryEvaluation(
        "leave-one-out" if date is None else "date", repeats, counts, tuple(notes), figures
    )
