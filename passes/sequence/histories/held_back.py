"""The rows of a table that are held back, to fit the gains and to score them."""

from dataclasses import dataclass

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.histories import Histories
from tru_py.core.prefixes import Prefixes
from tru_py.core.threads import evenly
from tru_py.passes.sequence.histories.power_law import CONTEXT_LENGTH

QUERIES = 8000  # about; more hardly move the gains
HELD_SHARE = 0.1  # of a history at most, where users are so few that each gives several rows
SCORED_EVERY = 5  # one user in so many is scored, and the others are fitted


@dataclass(frozen=True, eq=False)
class HeldBack:
    prompts: Prefixes
    answers: Array
    repeating: bool  # whether a prompt's own items are candidates

    def __getitem__(self, chosen: Array | slice) -> "HeldBack":
        return HeldBack(self.prompts[chosen], self.answers[chosen], self.repeating)


def split(histories: Histories, repeating: bool) -> tuple[Histories, HeldBack, HeldBack]:
    """The rest, the rows to fit and the rows to score. Those are the last of evenly spaced users."""
    users = np.flatnonzero(histories.lengths > 1)
    users = users[evenly(len(users), QUERIES)]
    held, scored = np.zeros(len(histories.users), int), np.zeros(len(histories.users), bool)
    held[users] = np.clip(HELD_SHARE * histories.lengths[users], 1, -(-QUERIES // max(len(users), 1)))
    scored[users[SCORED_EVERY - 1 :: SCORED_EVERY]] = True
    rest = histories.ages >= held[histories.owners]
    rows = np.flatnonzero(~rest)
    prompts = histories.before(rows)
    asked = HeldBack(prompts.newest(CONTEXT_LENGTH - 1), histories.items[rows], repeating)
    scored = scored[histories.owners[rows]]
    return histories.select(rest), asked[~scored], asked[scored]
