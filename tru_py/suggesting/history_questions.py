"""Questions about users and sessions, for a model of histories."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tru_py.core.habits import habits_of
from tru_py.core.histories import Histories
from tru_py.core.history_prompts import barred, prompts_of
from tru_py.core.marks import DISLIKED, marks_of
from tru_py.core.model import Model
from tru_py.core.vocabulary import END
from tru_py.suggesting.answers import Question
from tru_py.suggesting.users import History, Users

NOW = 1e300  # the time of a session: after every row


@dataclass(frozen=True)
class Visit:
    """A session in tokens."""

    user: str | None
    items: Sequence[int] = ()
    disliked: Sequence[int] = ()


def nobody(model: Model) -> Users:
    return Users(
        Histories(
            model.vocabulary, [], np.zeros(1, int), np.zeros(0, np.int32), habits=habits_of(model.vocabulary)
        )
    )


def history_questions(model: Model, longest: int, users: Users, visits: Sequence[Visit]) -> list[Question]:
    """A user alone is asked for the next visit. A session's items are a visit that goes on."""
    can_dislike = DISLIKED in marks_of(model.vocabulary) and users.table.habits.neutral is not None
    histories = [
        users.history(visit.user).followed_by(
            History.of(visit.disliked if can_dislike else [], NOW, -np.inf), History.of(visit.items, NOW)
        )
        if visit.items or visit.disliked
        else users.history(visit.user)
        for visit in visits
    ]
    table = users.gathered([visit.user or "" for visit in visits], histories)
    # The file of a model whose items do not repeat tells llama.cpp's sampler the same.
    table = replace(table, habits=replace(table.habits, repeats="repeat_penalty" not in model.sampling))
    prompts, kept = prompts_of(table, table.whole, model.vocabulary, longest), barred(table, table.whole)
    found = []
    for at, (visit, history) in enumerate(zip(visits, histories, strict=True)):
        prompt, own = prompts.row(at), kept.row(at)
        if visit.items and prompt[-1] == END:
            prompt, own = (
                prompt[:-1],
                np.array(visit.items) if table.habits.visit_gap == 0 and not len(own) else own,
            )
        elif visit.disliked and len(prompt) > 1 and prompt[-2] == END == prompt[-1]:
            prompt = prompt[:-1]
        found.append(
            Question(
                visit.user,
                np.append(users.history(visit.user).items, visit.items).astype(int)
                if visit.disliked
                else history.items,
                prompt,
                np.append(own, visit.disliked).astype(int),
                history.items,
            )
        )
    return found
