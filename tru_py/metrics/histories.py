"""The next item and the next visit of a history: what is asked, and NDCG at 10."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from tru_py.core.aliases import Array
from tru_py.core.compiled import Score
from tru_py.core.errors import TruError
from tru_py.core.histories import Histories
from tru_py.core.history_prompts import barred, prompts_of
from tru_py.core.model import Model
from tru_py.core.prefixes import Prefixes
from tru_py.core.rows import best_columns
from tru_py.core.threads import each, evenly, pieces, serial_blas
from tru_py.core.vocabulary import Vocabulary
from tru_py.metrics.ranking import bootstrap, mean_ranks
from tru_py.reference.last_position import LastPosition

TOP = 10
MAX_RESCORED = 10_000  # users
BATCH = 128  # questions at a time
_IDEALS = np.cumsum(1 / np.log2(2 + np.arange(TOP)))


@dataclass(frozen=True, eq=False)
class Questions:
    """What comes after some beginnings of histories."""

    before: Prefixes  # of the table's rows
    prompts: Prefixes  # the same, as the model reads them
    barred: Prefixes  # items that are no candidates
    answers: csr_array  # (questions, tokens) of ones
    items: slice  # the tokens that are items

    def __len__(self) -> int:
        return len(self.before)

    def __getitem__(self, chosen: Array | slice) -> "Questions":
        return Questions(
            self.before[chosen], self.prompts[chosen], self.barred[chosen], self.answers[chosen], self.items
        )

    @property
    def ideals(self) -> Array:
        """The DCG of a perfect list."""
        return _IDEALS[np.minimum(np.diff(self.answers.indptr), TOP) - 1]

    def only_candidates(self, logits: Array) -> Array:
        """In place, with −inf for the rest."""
        logits[:, : self.items.start] = logits[:, self.items.stop :] = -np.inf
        logits[self.barred.owners, self.barred.tokens] = -np.inf
        return logits


Recommender = Callable[[Questions], Array]  # to (questions, tokens) scores


def questions(
    histories: Histories, firsts: Array, stops: Array, vocabulary: Vocabulary, longest: int
) -> Questions:
    """The rows from each first to its stop are the answers. Where rows are rated, only the liked ones."""
    before, rows = histories.before(firsts), Prefixes(np.arange(len(histories.items)), firsts, stops)
    wanted = ~(histories.liking[rows.tokens] <= 0)
    cells = (np.ones(wanted.sum(), np.float32), (rows.owners[wanted], histories.items[rows.tokens[wanted]]))
    answers = csr_array(cells, (len(firsts), len(vocabulary))).sign()
    prompts = prompts_of(histories, before, vocabulary, longest)
    asked = Questions(before, prompts, barred(histories, before), answers, vocabulary.nodes)
    return asked[np.flatnonzero(np.diff(answers.indptr))]


def outcomes(logits: Array, asked: Questions) -> tuple[Array, Array]:
    """Each question's NDCG, and its list. An answer that is no candidate is never a hit."""
    if np.isnan(logits := asked.only_candidates(logits)).any():
        raise TruError("a score is NaN, so nothing can be ranked")
    lists, (rows, answers) = best_columns(logits, TOP), asked.answers.nonzero()
    own = logits[rows, answers]
    near = (own > -np.inf) & ((lists[rows, -1] < 0) | (own >= logits[rows, lists[rows, -1]]))
    ranks = mean_ranks(logits, answers[near], rows[near])
    return np.bincount(rows[near], (ranks <= TOP) / np.log2(1 + ranks), len(asked)) / asked.ideals, lists


def answered(recommender: Recommender, asked: Questions) -> tuple[Array, Array]:
    """The outcomes of any number of questions."""
    size = int(np.clip(2**23 // asked.answers.shape[1], 1, BATCH))
    with serial_blas():
        found = each(
            lambda piece: outcomes(recommender(part := asked[piece]), part), pieces(len(asked), size)
        )
    ndcgs, lists = map(np.concatenate, zip(*found, strict=True))
    return ndcgs, lists


def ndcg_score(scorer: LastPosition, asked: Questions, data: str) -> Score:
    """Beside the popularity that the model gives to an empty history."""
    popular = scorer.logits(Prefixes.of([[]]))
    found = bootstrap(answered(lambda part: scorer.logits(part.prompts), asked)[0])
    baseline = answered(lambda part: np.repeat(popular, len(part), axis=0), asked)[0].mean()
    return Score(f"ndcg@{TOP}", found.value, {"popularity": float(baseline)}, data, (found.low, found.high))


def rescore_histories(model: Model, histories: Histories) -> tuple[Score, ...]:
    """NDCG on each user's last item."""
    rows, scorer = histories.starts[1:][histories.lengths > 1] - 1, LastPosition(model)
    rows = rows[evenly(len(rows), MAX_RESCORED)]
    if not len(asked := questions(histories, rows, rows + 1, model.vocabulary, scorer.longest)):
        raise TruError("the data holds no history of two rows or more")
    return (ndcg_score(scorer, asked, f"the last rows of {len(asked):,} users of the given table"),)
