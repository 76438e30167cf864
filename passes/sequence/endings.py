"""Memories that finish a word which the prompt cuts short.

"inform|at|i" is three tokens that the corpus never holds together, so a memory of them costs other text
nothing. One such memory leads to "on", and the next predicts what "information" does.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from itertools import chain, islice, pairwise
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from tru_py.core.corpus import Corpus
from tru_py.passes.common.contexts import Contexts
from tru_py.passes.sequence.circuit import Circuit
from tru_py.passes.sequence.components.base import Gains
from tru_py.passes.sequence.cut_words import spared_memories
from tru_py.passes.sequence.solution import Solution
from tru_py.passes.sequence.steering import steer
from tru_py.tokenizing.tokenizer import tokenizer_for

CUTS_A_MEMORY = 2  # that are tried inside words, the commonest first
SPACES = 0.125  # cuts after a space, for each of those
LONGEST = 3  # tokens in such a memory's context
RESUMING = 0.5  # the worth of a memory that follows a finished token, beside one that finishes it
AIM = 0.9  # a long prompt adds terms that the steering does not see, so this leaves a margin

Context = tuple[int, ...]  # the latest token first
Answer = int  # the token that comes next, or ~token once the pieces have spelled that token


def _steps(corpus: Corpus, pairs: csr_array, most: int) -> Iterator[tuple[Context, Answer, float]]:
    """Each step from a cut to the end of the token that it splits, and how often it can occur."""
    tokenizer, uses = tokenizer_for(corpus.vocabulary), pairs.sum(axis=1)
    texts = [tokenizer.decode([token]) for token in range(len(uses))]
    encode = cache(lambda text: tuple(tokenizer.encode(text).tolist()))

    def inside_words() -> Iterator[tuple[Context, str, int, float]]:
        for token in np.argsort(-uses, kind="stable").tolist():
            text = texts[token] * ("\ufffd" not in texts[token])
            for at in range(1 + text.startswith(" "), len(text)):
                yield encode(text[:at]), text[at:], token, uses[token]

    def after_spaces() -> Iterator[tuple[Context, str, int, float]]:
        spaced = np.array([text[:1] == " " and not text.isspace() for text in texts])
        words = csr_array(pairs * spaced)
        counts = words.sum(axis=1)
        commonest = np.argsort(-counts, kind="stable")[: min(int(SPACES * most), np.count_nonzero(counts))]
        for previous in commonest.tolist():
            row = slice(words.indptr[previous], words.indptr[previous + 1])
            token = int(words.indices[row][words.data[row].argmax()])
            indent = not texts[previous].strip(" ")  # it joins the space, and follows a line break
            prompt = encode(f"\n{texts[previous]} ") if indent else (previous, *encode(" "))
            yield prompt, texts[token][1:], token, counts[previous]

    for prompt, rest, token, count in chain(islice(inside_words(), most), after_spaces()):
        for answer in (*encode(rest), ~token):
            yield prompt[: -LONGEST - 1 : -1], answer, float(count) * (RESUMING if answer < 0 else 1)
            prompt = (*prompt, answer)


def _ranked(steps: Iterable[tuple[Context, Answer, float]], pairs: csr_array) -> list[tuple[Context, Answer]]:
    """Each unseen context and its commonest answer, by how much more that gets right than its parent's."""
    seen = cache(lambda token: set(pairs.indices[pairs.indptr[token] : pairs.indptr[token + 1]].tolist()))
    tallies: dict[Context, dict[Answer | None, float]] = defaultdict(lambda: defaultdict(float))
    for context, answer, count in steps:
        unseen = False
        for length, (later, earlier) in enumerate(pairwise(context), 2):
            if unseen := unseen or later not in seen(earlier):
                tallies[context[:length]][answer] += count
    answers: dict[Context, Any] = {key: max(tally, key=tally.__getitem__) for key, tally in tallies.items()}
    gains = {key: tally[answers[key]] - tally[answers.get(key[:-1])] for key, tally in tallies.items()}
    return [(key, answers[key]) for key in sorted(gains, key=lambda key: -gains[key]) if gains[key] > 1]


def with_endings(
    corpus: Corpus, circuit: Circuit, solution: Solution, pairs: csr_array, gains: Gains
) -> Solution:
    """`pairs` holds (tokens, tokens) counts of adjacent tokens."""
    old, spare = solution.contexts, spared_memories(corpus.vocabulary, circuit.memories)
    if not spare:
        return solution
    kept = {tuple(row) for level in old.spellings()[1:] for row in level.tolist()}
    most, chosen = len(kept) + spare, {}
    for context, answer in _ranked(_steps(corpus, pairs, CUTS_A_MEMORY * spare), pairs):
        usable = len(context) <= circuit.shape.depth + 1 and old.end not in context
        usable &= answer < 0 or solution.counts[answer] > 0  # the output head knows no other token
        if usable and len(kept) + len(context) - 1 <= most:
            kept |= {context[:length] for length in range(2, len(context) + 1)}
            chosen[context] = answer
    if not chosen:
        return solution
    width = circuit.shape.depth + 1
    contexts = Contexts.of(old.tokens, old.end, np.array([(*c, *[-1] * (width - len(c))) for c in kept]))
    before = old.nearest(contexts)
    ids = np.array([token for context in chosen for token in (old.end, *context[::-1])], np.int32)
    lasts, answers = np.cumsum([len(context) + 1 for context in chosen]) - 1, np.array([*chosen.values()])
    before[contexts.match(ids)[lasts[answers < 0]]] = ~answers[answers < 0]
    regression = replace(solution.regression, predictions=solution.regression.predictions[before])
    residual = circuit.holding(len(contexts.keys)).residual
    solution = replace(solution, contexts=contexts, regression=regression, residual=residual)
    if solution.opening.start >= 0:
        ids[ids == old.end] = solution.opening.start
    steer(circuit, solution, gains, ids, lasts[answers >= 0], answers[answers >= 0], AIM)
    return solution
