"""The rows of a table that are held back, to fit the gains and to score them."""

from dataclasses import dataclass

import numpy as np

from tru_py.core.histories import Histories
from tru_py.core.threads import evenly
from tru_py.core.vocabulary import END
from tru_py.metrics.histories import Questions, questions
from tru_py.passes.circuit.queries import LONGEST

QUERIES = 8000  # about; more hardly move the gains
VISITS = 3000  # fewer, since each has several answers
CELLS = 1_500_000  # tokens of the prompts of one question; long histories give fewer prompts
HELD_SHARE = 0.1  # of a history at most, where users are so few that each gives several rows
SCORED_EVERY = 5  # one user in so many is scored, and the others are fitted
TINY = 10  # scored prompts; fewer say nothing of the gains


@dataclass(frozen=True, eq=False)
class HeldBack:
    fitted: Questions
    scored: Questions


def split(histories: Histories) -> tuple[Histories, dict[bool, HeldBack]]:
    """The rest, and some users' next items and next visits, by whether their prompts are closed."""
    users, owners = np.flatnonzero(histories.lengths > 1), histories.owners
    users = users[evenly(len(users), QUERIES)]
    held, scored = np.zeros(len(histories.users), int), np.zeros(len(histories.users), bool)
    held[users] = np.clip(HELD_SHARE * histories.lengths[users], 1, -(-QUERIES // max(len(users), 1)))
    scored[users[SCORED_EVERY - 1 :: SCORED_EVERY]] = True
    firsts, stops = histories.later_visits()
    last = (stops == histories.starts[1:][owners[firsts]]) & (held[owners[firsts]] > 0)
    kept = last | (
        histories.ages[firsts] < HELD_SHARE * histories.lengths[owners[firsts]] * (held[owners[firsts]] > 0)
    )
    kept &= histories.ages[firsts] < -(-VISITS // max(last.sum(), 1)) * np.mean(
        stops - firsts if len(firsts) else 0
    )
    firsts, stops = firsts[kept | last], stops[kept | last]
    np.maximum.at(held, owners[firsts], histories.ages[firsts] + 1)
    rest = histories.ages >= held[owners]
    rows, found = np.flatnonzero(~rest), {}
    for closed, spans, most in ((False, (rows, rows + 1), QUERIES), (True, (firsts, stops), VISITS)):
        cells = np.minimum(spans[0] - histories.starts[owners[spans[0]]], LONGEST).sum()
        chosen = evenly(len(spans[0]), min(most, CELLS * len(spans[0]) // max(cells, 1)))
        asked = questions(histories, spans[0][chosen], spans[1][chosen], histories.vocabulary, LONGEST)
        asked = asked[(asked.prompts.items[asked.prompts.stops - 1] == END) == closed]
        is_scored = scored[owners[asked.before.stops]]
        if is_scored.sum() >= TINY:
            found[closed] = HeldBack(asked[~is_scored], asked[is_scored])
    return histories.select(rest), found
