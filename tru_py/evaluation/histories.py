"""`tru eval histories`: each user's next item or visit, by the written file and the usual recommenders."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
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
from tru_py.metrics.histories import TOP, Recommender, answered, questions
from tru_py.metrics.ranking import Estimate, bootstrap
from tru_py.reading.columns.times import moment, unix_unit
from tru_py.reading.habits import find_habits
from tru_py.reading.inputs import listed, read_input
from tru_py.reading.request import Reading
from tru_py.reference.last_position import LastPosition
from tru_py.storage.outputs import GGUF, check_output
from tru_py.tokenizing.nodes import histories_input
from tru_py.tokenizing.words import node_names

MAX_SCORES = 2**30  # users × items; past it, evenly spaced users are tested
MODEL = "tru"

Split = tuple[
    Array, Array, Array
]  # a mask of the training rows, and the firsts and stops of the answers' rows


@dataclass(frozen=True)
class HistoryEvaluation:
    """`rows` maps each recommender to its hits@10 and ndcg@10, and `coverage` to the items' share listed."""

    split: str  # "leave-one-out", "last visit" or "date"
    repeats: bool  # whether a history's own items were candidates
    counts: Mapping[str, int]
    notes: tuple[str, ...]
    rows: Mapping[str, Mapping[str, Estimate]]
    coverage: Mapping[str, float]
    next: str  # "item" or "visit"


def leave_one_out(histories: Histories) -> Split:
    """The row before a test row is only in its prompt."""
    tested = histories.lengths > 2
    if not tested.any():
        raise TruError("too few rows to evaluate: no user has three")
    stops = histories.starts[1:][tested]
    return (histories.ages > 1) | ~tested[histories.owners], stops - 1, stops


def last_visits(histories: Histories) -> Split:
    """Of the users with three or more."""
    firsts, stops = histories.later_visits()
    owners = histories.owners[firsts]
    tested = (histories.ages[stops - 1] == 0) & (np.bincount(owners)[owners] > 1)
    if not tested.any():
        raise TruError("too few visits to evaluate: no user has three; try --next item")
    held = np.zeros(len(histories.users), int)
    held[owners[tested]] = (stops - firsts)[tested]
    return histories.ages >= held[histories.owners], firsts[tested], stops[tested]


def at_date(histories: Histories, date: str, of_visits: bool) -> Split:
    """The first row or visit from the date on, of each user who has earlier ones."""
    if histories.times is None:
        raise TruError("--date needs a table with times")
    training, rows = histories.times < moment(date), np.flatnonzero(histories.ages[:-1]) + 1
    firsts, stops = histories.later_visits() if of_visits else (rows, rows + 1)
    later = ~training[firsts] & training[histories.starts[histories.owners[firsts]]]
    tested = np.flatnonzero(later)[np.unique(histories.owners[firsts[later]], return_index=True)[1]]
    if not len(tested):
        raise TruError(f"no user has rows both before {date} and from then on")
    return training, firsts[tested], stops[tested]


def baselines(training: Histories, whole: Histories) -> dict[str, Recommender]:
    found = {
        "popularity": item_baselines.popularity(training),
        "item neighbours": item_baselines.item_neighbours(training),
    }
    found |= item_baselines.ease(training)
    if whole.habits.repeats:
        found["usual items"] = item_baselines.usual_items(training)
        if whole.times is not None and unix_unit(pl.Series(whole.times)):
            found[f"usual items, {item_baselines.HALF_LIFE}-day half-life"] = item_baselines.usual_items(
                training, whole.times
            )
    return found


def _notes(histories: Histories, items: int, by_date: bool) -> list[str]:
    habits, most = histories.habits, item_baselines.EASE_ITEMS
    told = {
        "the rows have no order, so each user's test item is drawn at random": not (
            habits.ordered or by_date
        ),
        "items repeat, so a history's own items are candidates too": habits.repeats,
        f"only items rated above {habits.neutral or 0:g} are answers": habits.neutral is not None,
        f"EASE knows the {most:,} most popular items only": items > most,
    }
    return [note for note, holds in told.items() if holds]


def evaluate_histories(
    inputs: Any,
    *,
    date: str | float | None = None,
    next: str | None = None,
    recipe: str = "predictive",
    size: str | int | None = None,
    output: PathLike | None = None,
    columns: str | None = None,
    encoding: str | None = None,
    where: str | Sequence[str] = (),
) -> HistoryEvaluation:
    """Compile the earlier rows, and rank what each user took next. The options are the command's."""
    options = Options(recipe, None if size is None else parse_size(size))
    if output is not None:
        check_output(output, GGUF, listed(inputs))
    read = read_input(
        listed(inputs), Reading("histories", columns=columns, encoding=encoding, where=tuple(listed(where)))
    )
    histories, items = read.data, read.counts["items"]
    assert isinstance(histories, Histories)
    choices = ("item",) if histories.habits.visit_gap is None else ("visit", "item")
    if (next := next or choices[0]) not in choices:
        raise TruError(f"for this table, --next is {' or '.join(choices)}")
    split, whole = ("last visit", last_visits) if next == "visit" else ("leave-one-out", leave_one_out)
    kept, firsts, stops = whole(histories) if date is None else at_date(histories, str(date), next == "visit")
    training, chosen = histories.select(kept), evenly(len(firsts), MAX_SCORES // items)
    habits = find_habits(training, bool(histories.habits.visit_gap), histories.habits.neutral is not None)
    training = replace(training, habits=habits)
    scorer = LastPosition(
        written_model(histories_input(training, pl.Series(node_names(histories.vocabulary))), options, output)
    )
    vocabulary = scorer.model.vocabulary
    if not len(asked := questions(histories, firsts[chosen], stops[chosen], vocabulary, scorer.longest)):
        raise TruError("too few rows to evaluate: no user liked what was held out")
    with stage("baselines"):
        recommenders = {
            MODEL: lambda part: scorer.logits(part.prompts),
            **baselines(replace(training, vocabulary=vocabulary), histories),
        }
    with stage("scores"):
        found = {name: answered(recommender, asked) for name, recommender in recommenders.items()}
    return HistoryEvaluation(
        split if date is None else "date",
        histories.habits.repeats,
        {"items": items, "training_rows": len(training.items), "test_users": len(asked)},
        (*read.notes, *_notes(histories, items, date is not None)),
        {
            name: {f"hits@{TOP}": bootstrap(1.0 * (ndcgs > 0)), f"ndcg@{TOP}": bootstrap(ndcgs)}
            for name, (ndcgs, _) in found.items()
        },
        {name: len(np.unique(lists[lists >= 0])) / items for name, (_, lists) in found.items()},
        next,
    )
