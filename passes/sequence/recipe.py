"""The predictive recipe for text and walks: spec/predictive-text.md."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.compiled import Compiled, Score
from tru_py.core.corpus import Corpus
from tru_py.core.holdback import HELD_ONE_IN, MAX_HELD_TOKENS, held_runs
from tru_py.core.options import Options
from tru_py.core.progress import stage
from tru_py.core.threads import evenly
from tru_py.passes.common.confidence import capped
from tru_py.passes.common.held_back import held_back_perplexity
from tru_py.passes.sequence import rope
from tru_py.passes.sequence.circuit import Circuit
from tru_py.passes.sequence.components.base import Gains
from tru_py.passes.sequence.cut_words import has_pieces
from tru_py.passes.sequence.endings import with_endings
from tru_py.passes.sequence.gain import fit_gains, sampled_batches
from tru_py.passes.sequence.ingest import pair_counts
from tru_py.passes.sequence.lists import is_list, recall
from tru_py.passes.sequence.lowering import lower
from tru_py.passes.sequence.opening import opening_of
from tru_py.passes.sequence.plan import plan
from tru_py.passes.sequence.selection import needed_depth
from tru_py.passes.sequence.solving import Solved, solve, update
from tru_py.passes.sequence.stream import around, sample
from tru_py.passes.sequence.text import SAMPLING, text_circuit
from tru_py.storage.llama import decode, encode
from tru_py.tokenizing.words import is_of_nodes

TINY = 400  # tokens; a twentieth of fewer says nothing of the gains
TINY_RETRIEVAL = 0.1  # the share of their usual gains that retrieval heads then get
FEWEST_STRETCHES, MOST_STRETCHES = 8, 32  # of held-back text; gains differ between documents
# Tokens on each side of a stretch that are left out with it. Tables that have seen the rest of a source file
# know its names, and gains fitted there copy too little in a new file.
MARGIN = 8000
SCORED_RUNS = 8  # at most


def planned(corpus: Corpus, options: Options, listed: bool = False) -> Circuit:
    vocabulary, length, depth = corpus.vocabulary, len(corpus.ids), None
    if listed:
        ids = sample(corpus, [slice(0, length)], length, opening_of(corpus).token)
        depth = needed_depth(ids, len(vocabulary), vocabulary.end, corpus.line_breaks)
    return plan(text_circuit, vocabulary, length, depth, options)


def held_back(corpus: Corpus) -> tuple[list[slice], list[slice]]:
    """The runs that fit the gains, and the spans around them that the first solve leaves out."""
    if not has_pieces(corpus.vocabulary):  # a new name is then the unknown token, which no head can copy
        runs = held_runs(corpus, MOST_STRETCHES)
        return runs, runs
    spare = len(corpus.ids) // HELD_ONE_IN
    stretches = int(np.clip(spare // (2 * MARGIN), FEWEST_STRETCHES, MOST_STRETCHES))
    runs = held_runs(corpus, stretches)
    margin = min(MARGIN, max(spare - MAX_HELD_TOKENS, 0) // (2 * stretches))
    between = around(runs, len(corpus.ids))
    return runs, [slice(one.stop - margin, other.start + margin) for one, other in pairwise(between)]


def _halves(corpus: Corpus, runs: Sequence[slice]) -> tuple[list[Array], list[Array]]:
    """The runs of every other held-back stretch, and those of the rest. A lone stretch is cut in two."""
    stretches = np.cumsum([0, *(one.stop != other.start for one, other in pairwise(runs))])
    ids = [np.asarray(corpus.ids[run]) for run in runs]
    if not stretches.any():
        first, second = np.array_split(np.concatenate(ids), 2)
        return [first], [second]
    fitted, scored = (
        [run for run, at in zip(ids, stretches, strict=True) if at % 2 == side] for side in (0, 1)
    )
    return fitted, scored


def _calibrate(corpus: Corpus, runs: Sequence[slice], circuit: Circuit, rest: Solved) -> tuple[Gains, Score]:
    """Gains from all held-back text, and the score on one half of a stored model with the other's gains."""
    solution, (fitted, scored) = rest.solution, _halves(corpus, runs)
    with stage("gain"):
        batches = [sampled_batches(circuit, solution, half) for half in (fitted, scored)]
        trial = fit_gains(circuit, batches[0], circuit.first_gains)
        gains = fit_gains(circuit, batches[0] + batches[1], trial)
    with stage("held-back scores"):
        model = decode(encode(lower(circuit, solution, trial)))
        prompts = solution.opening.prompts([scored[at] for at in evenly(len(scored), SCORED_RUNS)])
        return gains, held_back_perplexity(model, pair_counts(rest.followers, solution.contexts), prompts)


def compile_sequence(corpus: Corpus, circuit: Circuit, listed: bool = False) -> Compiled:
    """A model of the whole corpus, with the gains and the score of one built without the held-back part."""
    length, (runs, left_out) = len(corpus.ids), held_back(corpus)
    scores: tuple[Score, ...] = ()
    if length < TINY:
        solved = solve(corpus, [slice(0, length)], circuit)
        retrieval = {name for part in circuit if "copy" in part.writes for name in part.gains}
        gains: Gains = {
            name: max(gain.floor, gain.start * (TINY_RETRIEVAL if name in retrieval else 1))
            for name, gain in circuit.gains.items()
        }
    else:
        rest = solve(corpus, around(left_out, length), circuit)
        gains, score = _calibrate(corpus, runs, circuit, rest)
        solved, scores = update(corpus, left_out, circuit, rest), (score,)
    solution = solved.solution
    pairs = pair_counts(solved.followers, solution.contexts)
    if listed:
        with stage("recall"):
            recall(corpus, circuit, solution, solved.followers, gains)
    elif length >= TINY:
        with stage("endings"):
            solution = with_endings(corpus, circuit, solution, pairs, gains)
    with stage("lower"):
        model = lower(circuit, solution, gains)
    with stage("confidence"):
        model, followers = capped(model, pairs, circuit.residual["prediction"])
    prior, contexts = solution.prior.astype(float), solution.contexts
    figures: dict[str, dict[str, Any]] = {
        "ingest": {"states_by_length": [level.stop - level.start for level in contexts.levels]},
        "focus": {"prior_entropy": float(-prior @ np.log(prior))},
        "mix": {"cells": solved.followers.nnz},
        **solved.figures,
        "gain": {"fitted": bool(scores), **gains},
        "rope": {"theta": rope.THETA},
    }
    # A walk may well return to a node, and the answer in a list may share tokens with its question.
    sampling = {} if listed or is_of_nodes(corpus.vocabulary) else SAMPLING
    return Compiled(replace(model, sampling=sampling), figures, scores, followers)


def compile_text(corpus: Corpus, options: Options) -> Compiled:
    with stage("ingest"):
        listed = is_list(corpus)
        circuit = planned(corpus, options, listed)
    return compile_sequence(corpus, circuit, listed)
