"""Lists, such as facts or records, whose lines follow a few templates.

Held-back lines of a list cannot be guessed, so nothing in the usual passes rewards knowing the others. A list
gets a memory for every context that helps, as long as it needs to be, and each is made to lead to its answer.
"""

from collections import Counter
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array
from scipy.special import logit

from tru_py.core.aliases import Array
from tru_py.core.corpus import Corpus
from tru_py.core.threads import each
from tru_py.passes.common.softmax import softmax_rows
from tru_py.passes.sequence.circuit import Circuit
from tru_py.passes.sequence.components.base import Gains
from tru_py.passes.sequence.prompt import Prompt
from tru_py.passes.sequence.solution import Solution
from tru_py.passes.sequence.spine import covariance
from tru_py.tokenizing.words import is_of_nodes

MAX_LIST = 1_000_000  # tokens; the answers of a longer one would not fit the default size
TEMPLATE_SHARE = 0.05  # of the lines hold a token, if it belongs to their templates
COMMON_TEMPLATE = 0.01  # of the lines follow it
LIST_SHARE = 0.6  # of a list's tokens are in lines that follow a common template
ENOUGH, AIM = 0.55, 0.7  # an answer's probability; more would cost new lines that share its context
ROUNDS = 12  # at most
_WINDOW = 256  # positions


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


def recalled(
    corpus: Corpus, circuit: Circuit, solution: Solution, followers: csr_array, gains: Gains
) -> Solution:
    """Move each memory that has one follower until that is the likeliest, with its line as the prompt."""
    ids = np.append(solution.opening.token, corpus.ids).astype(np.int32)
    shown, outputs = solution.opening.restarted(ids), solution.outputs
    states = solution.contexts.match(ids)[:-1]
    single, positions = np.unique(states, return_index=True)
    positions = np.sort(
        positions[(single >= solution.contexts.tokens) & (np.diff(followers.indptr)[single] == 1)]
    )
    whitened = (outputs @ np.linalg.inv(covariance(outputs, np.full(len(outputs), 1 / len(outputs))))).astype(
        "f"
    )
    predictions = solution.regression.predictions.copy()
    solution.compressed  # noqa: B018  (once, before the threads ask for it)

    def settle(asked: Array) -> None:
        first = max(asked[0] - circuit.shape.depth - _WINDOW // 4, 0)
        prompt = Prompt(solution, shown[first : asked[-1] + 1], asked - first)
        vectors: dict[int, tuple[Array, Array]] = {}
        for term in circuit.terms(prompt, gains):
            before = vectors.get(id(term.table), (0, 0))[0]
            vectors[id(term.table)] = before + gains[term.gain] * term.vectors, term.table
        left, right = (np.hstack(side, dtype=np.float32) for side in zip(*vectors.values(), strict=True))
        own = prompt.states == states[asked]  # the others reach into the line before
        logits, asked = left[own] @ right.T, asked[own]
        for _ in range(ROUNDS):
            probabilities, rows = logits.copy(), np.arange(len(asked))
            softmax_rows(probabilities)
            shares = probabilities[rows, ids[asked + 1]]
            probabilities[rows, ids[asked + 1]] = 0
            if not (low := shares < ENOUGH).any():
                return
            logits, asked, rivals = logits[low], asked[low], probabilities[low] / (1 - shares[low, None])
            answers = ids[asked + 1]
            direction = whitened[answers] - rivals @ whitened
            slopes = np.sum(direction * (outputs[answers] - rivals @ outputs), axis=1)
            direction *= ((logit(AIM) - logit(shares[low])) / np.maximum(slopes, 1))[:, None]
            logits += direction @ outputs.T
            predictions[states[asked]] += direction / gains["memory"]

    groups = np.split(positions, np.flatnonzero(np.diff(positions // _WINDOW)) + 1)
    each(settle, [group for group in groups if len(group)])
    return replace(solution, regression=replace(solution.regression, predictions=predictions))
