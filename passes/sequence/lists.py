"""Lists, such as facts or records, whose lines follow a few templates.

Held-back lines of a list cannot be guessed, so nothing in the usual passes rewards knowing the others. A list
gets a memory for every context that helps, as long as it needs to be, and each is made to lead to its answer.
"""

from collections import Counter

import numpy as np
from scipy.sparse import csr_array

from tru_py.core.corpus import Corpus
from tru_py.passes.sequence.circuit import Circuit
from tru_py.passes.sequence.components.base import Gains
from tru_py.passes.sequence.prompt import Prompt
from tru_py.passes.sequence.solution import Solution
from tru_py.passes.sequence.steering import steer
from tru_py.tokenizing.words import is_of_nodes

MAX_LIST = 1_000_000  # tokens; the answers of a longer one would not fit the default size
TEMPLATE_SHARE = 0.05  # of the lines hold a token, if it belongs to their templates
COMMON_TEMPLATE = 0.01  # of the lines follow it
LIST_SHARE = 0.6  # of a list's tokens are in lines that follow a common template
AIM = 0.7  # an answer's probability; more would cost new lines that share its context


def is_list(corpus: Corpus) -> bool:
    if len(corpus.ids) > MAX_LIST or is_of_nodes(corpus.vocabulary):
        return False
    ids = np.asarray(corpus.ids)
    ends = np.isin(ids, [*corpus.line_breaks, corpus.vocabulary.end])
    lines, ids = np.unique(np.cumsum(ends)[~ends], return_inverse=True)[1], ids[~ends]
    lengths = np.bincount(lines)
    if len(lengths) < 2:
        return False
    holding = np.bincount(csr_array((np.ones(len(ids)), (lines, ids))).indices)
    kept = holding[ids] >= max(TEMPLATE_SHARE * len(lengths), 2)
    kept[np.cumsum(lengths) - lengths] = False  # an indent or a bullet makes no template
    parts = np.split(ids[kept], np.cumsum(np.bincount(lines[kept], minlength=len(lengths)))[:-1])
    templates = [part.tobytes() for part in parts]
    uses, least = Counter(filter(None, templates)), max(COMMON_TEMPLATE * len(lengths), 2)
    return lengths[[uses[template] >= least for template in templates]].sum() >= LIST_SHARE * len(ids)


def recall(corpus: Corpus, circuit: Circuit, solution: Solution, followers: csr_array, gains: Gains) -> None:
    """Move each memory that has one follower until that is the likeliest, with its line as the prompt."""
    ids = np.append(solution.opening.token, corpus.ids).astype(np.int32)
    states = solution.contexts.match(ids)[:-1]
    single, positions = np.unique(states, return_index=True)
    positions = np.sort(
        positions[(single >= solution.contexts.tokens) & (np.diff(followers.indptr)[single] == 1)]
    )
    shown = solution.opening.restarted(ids)
    # The others reach into the line before.
    positions = positions[Prompt(solution, shown, positions).states == states[positions]]
    steer(circuit, solution, gains, shown, positions, ids[positions + 1], AIM)
