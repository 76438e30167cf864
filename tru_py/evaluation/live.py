"""`tru eval links --live`: each later link among random targets, knowing every link before it."""

from collections import defaultdict, deque
from dataclasses import dataclass

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.errors import TruError
from tru_py.core.link_prompts import News, tokens_of
from tru_py.core.links import Links
from tru_py.core.marks import marks_of, spares_of
from tru_py.core.model import Model
from tru_py.core.prefixes import Prefixes
from tru_py.core.threads import each, evenly, pieces
from tru_py.core.vocabulary import FIRST_WORD
from tru_py.metrics.ranking import Estimate, bootstrap, mean_ranks
from tru_py.passes.common.sparse import sampled_products
from tru_py.reference.last_position import LastPosition

COMPILED_SHARE = 0.85  # of the links: the protocol's 70% for training and 15% for validation
NEGATIVES = 100
RECENT = 256  # contacts of the source that the baseline sums
MOST_LINKS = 100_000  # that are ranked, evenly spaced
_BATCH = 256


@dataclass(frozen=True, eq=False)
class LiveTrial:
    links: Links  # all of them, in tokens of the whole graph
    compiled: int  # the first so many
    asked: Array  # later links
    known: Array  # for each of those, how many links have an earlier time
    candidates: Array  # (asked, 1 + NEGATIVES): the target first


def live_trial(links: Links) -> LiveTrial:
    """A negative is any node of the whole graph but the link's own two."""
    assert links.times is not None
    compiled, rng = int(COMPILED_SHARE * len(links)), np.random.default_rng(0)
    asked = compiled + evenly(len(links) - compiled, MOST_LINKS)
    nodes = np.unique(np.append(links.sources, links.targets))
    if len(nodes) < 3 or not compiled:
        raise TruError("too few links to evaluate")
    drawn = rng.integers(len(nodes) - 2, size=(len(asked), NEGATIVES))
    for own in np.sort(nodes.searchsorted([links.sources[asked], links.targets[asked]]), axis=0):
        drawn += drawn >= own[:, None]
    return LiveTrial(
        links,
        compiled,
        asked,
        links.times.searchsorted(links.times[asked]),
        np.column_stack([links.targets[asked], nodes[drawn]]),
    )


def recent_partners(trial: LiveTrial) -> Array:
    """The candidates' scores: Σ 1/age over the source's contacts with them, in either direction."""
    contacts: dict[int, deque[int]] = defaultdict(lambda: deque(maxlen=RECENT))
    pairs, added = np.column_stack([trial.links.sources, trial.links.targets]).tolist(), 0
    scores = np.zeros(trial.candidates.shape, np.float32)
    for row, (at, known) in enumerate(zip(trial.asked, trial.known, strict=True)):
        for source, target in pairs[added:known]:
            contacts[source].appendleft(target)
            contacts[target].appendleft(source)
        own, added = np.array(contacts[pairs[at][0]]), known
        scores[row] = (trial.candidates[row, :, None] == own) @ (1 / np.arange(1, len(own) + 1))
    return scores


def model_scores(model: Model, trial: LiveTrial, tokens: Array, live: bool) -> Array:
    """As `tru suggest` gives them, after `tru add` of the links so far if `live`.

    `tokens` has the model's token of each node, or 0. A node that no link has named yet is no candidate.
    """
    links, vocabulary, last = trial.links, model.vocabulary, LastPosition(model)
    assert links.times is not None
    numbers, news, spares = tokens.copy(), News(vocabulary), spares_of(vocabulary)
    live, added, count = live and bool(marks_of(vocabulary)), trial.compiled, len(vocabulary)
    prompts, columns = [], np.zeros(trial.candidates.shape, int)
    for row, (at, known) in enumerate(zip(trial.asked, trial.known, strict=True)):
        if live and known > added:
            ends = np.column_stack([links.sources[added:known], links.targets[added:known]])
            new = np.unique(ends[numbers[ends] == 0])
            numbers[new], count = count + np.arange(len(new)), count + len(new)
            news.add(zip(*numbers[ends].T.tolist(), links.times[added:known].tolist(), strict=True))
            added = known
        source = int(numbers[links.sources[at]])
        prompt, standing = (
            news.prompt(source, [source] if 0 < source < len(vocabulary) else news.neighbours(source))
            if news
            else ([source] * bool(source), {})
        )
        prompts.append(prompt)
        columns[row] = tokens_of(numbers[trial.candidates[row]], standing, spares, len(vocabulary))

    def scored(piece: slice) -> Array:
        states = last.forward.normalise(last.residuals(Prefixes.of(prompts[piece])), model.output_norm)
        rows = np.repeat(np.arange(len(states)), 1 + NEGATIVES)
        return sampled_products(states, model.output_head, rows, columns[piece].ravel()).reshape(
            len(states), -1
        )

    return np.where(
        columns >= FIRST_WORD, np.concatenate(each(scored, pieces(len(prompts), _BATCH))), -np.inf
    )


def live_estimates(scores: Array) -> dict[str, Estimate]:
    ranks = mean_ranks(scores, np.zeros(len(scores), int))
    return {"mrr": bootstrap(1 / ranks), "hits@10": bootstrap(1.0 * (ranks <= 10))}
