"""The predictive recipe for text and walks: spec/predictive-text.md."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from tru_py.core.compiled import Compiled, Score
from tru_py.core.corpus import Corpus
from tru_py.core.options import Options
from tru_py.core.progress import stage
from tru_py.core.threads import evenly, meanwhile
from tru_py.passes.circuit.circuit import Circuit
from tru_py.passes.circuit.component import Gains
from tru_py.passes.circuit.gain import fit_gains
from tru_py.passes.circuit.lowering import lower
from tru_py.passes.common.held_back import held_back_perplexity
from tru_py.passes.text.circuit import text_circuit
from tru_py.passes.text.confidence import capped
from tru_py.passes.text.held_back import HeldText, held_back
from tru_py.passes.text.plan import plan
from tru_py.passes.text.shape import TextShape
from tru_py.passes.text.solving.gain import sampled_batches
from tru_py.passes.text.solving.solution import Solution
from tru_py.passes.text.solving.tables import Task, solve, update
from tru_py.passes.text.solving.tuning import TEXT, WALKS, Tuning
from tru_py.storage.llama import as_stored

SCORED_RUNS = 8  # at most
TINY_RETRIEVAL = 0.1  # the share of their usual gains that retrieval heads get where none can be fitted

CircuitOf = Callable[[TextShape], Circuit]


def _gains(held: HeldText, solution: Solution, circuit: Circuit) -> tuple[Gains, Gains]:
    """From the fitted half of the held-back text, and from all of it."""
    if not held.fitted:
        faint = {name for part in circuit if "copy" in part.writes for name in part.gains}
        shares = {name: TINY_RETRIEVAL if name in faint else 1 for name in circuit.gains}
        return (
            {name: max(gain.floor, gain.start * shares[name]) for name, gain in circuit.gains.items()},
        ) * 2
    batches = [sampled_batches(circuit, solution, half) for half in (held.fitted, held.scored)]
    trial = fit_gains(circuit, batches[0], circuit.first_gains)
    return trial, fit_gains(circuit, batches[0] + batches[1], trial)


def _scores(held: HeldText, solution: Solution, circuit: Circuit, gains: Gains) -> tuple[Score, ...]:
    prompts = solution.opening.prompts([held.scored[at] for at in evenly(len(held.scored), SCORED_RUNS)])
    if not prompts:
        return ()
    return (held_back_perplexity(as_stored(lower(circuit, solution, gains)), solution.pairs, prompts),)


def compile_corpus(
    corpus: Corpus, shape: TextShape, tuning: Tuning, circuit_of: CircuitOf = text_circuit
) -> Compiled:
    """A model of the whole corpus, with the gains and the score of one built without the held-back part."""
    held, task = held_back(corpus), Task(corpus, shape, circuit_of(shape), tuning)
    solved = solve(task, held.rest)
    rest, spine = solved.solution, solved.spine
    with stage("gain and update"), meanwhile(partial(update, task, held.left_out, solved)) as updated:
        trial, gains = _gains(held, rest, circuit_of(rest.shape))
    del solved
    with stage("held-back scores"):
        scores = _scores(held, rest, circuit_of(rest.shape), trial)
    del rest
    solution = updated.result()
    circuit = circuit_of(solution.shape)
    with stage("lower"):
        model = as_stored(replace(lower(circuit, solution, gains), sampling=tuning.sampling))
    with stage("confidence"):
        model, followers = capped(model, solution.pairs, circuit.residual["prediction"])
    prior = solution.prior.astype(float)
    figures: dict[str, dict[str, Any]] = {
        "ingest": {"states_by_length": [level.stop - level.start for level in solution.contexts.levels]},
        "focus": {"prior_entropy": float(-prior @ np.log(prior))},
        "mix": {"pairs": solution.pairs.nnz},
        "spine": spine,
        "gain": {"fitted": bool(scores), **gains},
        "rope": {"theta": circuit.rope_theta},
    }
    return Compiled(model, figures, scores, followers)


def compile_text(corpus: Corpus, options: Options) -> Compiled:
    return compile_corpus(corpus, plan(corpus.vocabulary, len(corpus.ids), options, TEXT), TEXT)


def compile_walks(corpus: Corpus, options: Options) -> Compiled:
    return compile_corpus(corpus, plan(corpus.vocabulary, len(corpus.ids), options, WALKS), WALKS)
