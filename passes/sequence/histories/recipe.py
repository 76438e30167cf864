"""The predictive recipe for users' histories: spec/histories.md."""

from dataclasses import replace
from typing import Any

from tru_py.core.compiled import Compiled, Score
from tru_py.core.histories import Histories
from tru_py.core.options import Options
from tru_py.core.progress import stage
from tru_py.passes.common.sparse import sparse_product
from tru_py.passes.sequence.circuit import Circuit
from tru_py.passes.sequence.components.base import Gains
from tru_py.passes.sequence.histories.circuit import HistoryShape, history_circuit, lower, plan
from tru_py.passes.sequence.histories.codes import item_codes
from tru_py.passes.sequence.histories.gain import calibrate, fit_gains
from tru_py.passes.sequence.histories.held_back import HeldBack, split
from tru_py.passes.sequence.histories.ingest import Cooccurrences, ingest
from tru_py.passes.sequence.histories.mix import FittedMix, first_mix, fit_mix
from tru_py.passes.sequence.histories.order import has_order, shuffled
from tru_py.passes.sequence.histories.power_law import CONTEXT_LENGTH, THETA
from tru_py.passes.sequence.histories.residual import REPEATS, TOPICS, TRANSITIONS
from tru_py.passes.sequence.histories.solution import HistorySolution
from tru_py.passes.sequence.histories.topics import factorise
from tru_py.passes.sequence.spine import Factors

TINY = 10  # scored rows; a table with fewer says nothing of the gains
# Subtracting a history's codes would bury the ranking in their noise, so the sampler leaves its items out.
NO_REPEATS = {"repeat_penalty": 1000.0, "penalty_window": CONTEXT_LENGTH}


def solve(
    histories: Histories, counts: Cooccurrences, topics: Factors, mix: FittedMix, shape: HistoryShape
) -> tuple[Circuit, HistorySolution]:
    """The circuit that the mix asks for, and its tables."""
    circuit, codes = (
        history_circuit(shape, mix.exponents),
        item_codes(topics, histories.uses, shape.copy_width),
    )
    tables = {
        TOPICS: Factors(mix.weights[TOPICS] * topics.states, topics.outputs),
        TRANSITIONS: Factors(sparse_product(mix.transitions(counts), codes), codes),
    }
    if counts.repeats:
        tables[REPEATS] = Factors(mix.sum(counts.repeats)[:, None] * codes, codes)
    prior = mix.sum(counts.priors)
    return circuit, HistorySolution(histories.vocabulary, circuit.residual, tables, prior, histories.uses)


def _fit(
    rest: Histories,
    fitted: HeldBack,
    scored: HeldBack,
    tables: tuple[str, ...],
    ordered: bool,
    shape: HistoryShape,
) -> tuple[Factors, FittedMix, Gains, Score]:
    with stage("ingest"):
        counts = ingest(rest, ordered, fitted.repeating)
    with stage("spine"):
        topics = factorise(counts.together, shape.rank)
    with stage("mix"):
        mix, near = fit_mix(counts, topics, first_mix(counts, tables, ordered), shape.head_size, fitted)
    with stage("gain"):
        circuit, solution = solve(rest, counts, topics, mix, shape)
        gains = fit_gains(circuit, solution, near)
    with stage("held-back scores"):
        return topics, mix, *calibrate(circuit, solution, gains, scored)


def compile_histories(histories: Histories, options: Options) -> Compiled:
    """A model of the whole table, with the mix, gains and score of one built without the held-back rows."""
    with stage("ingest"):
        ordered, repeating = has_order(histories), histories.repeats
        histories = histories if ordered else shuffled(histories)
        tables = (TOPICS, TRANSITIONS, REPEATS) if repeating else (TOPICS, TRANSITIONS)
        shape = plan(histories.vocabulary, tables, options)
        rest, fitted, scored = split(histories, repeating)
    topics, mix, gains, score = (
        _fit(rest, fitted, scored, tables, ordered, shape) if len(scored.answers) >= TINY else (None,) * 4
    )
    with stage("ingest"):
        counts = ingest(histories, ordered, repeating)
    with stage("spine"):
        topics = factorise(counts.together, shape.rank, topics)
    with stage("lower"):
        mix = mix or first_mix(counts, tables, ordered)
        circuit, solution = solve(histories, counts, topics, mix, shape)
        gains = gains or circuit.first_gains
        model = replace(lower(circuit, solution, gains), sampling={} if repeating else NO_REPEATS)
    figures: dict[str, dict[str, Any]] = {
        "ingest": {"ordered": ordered, "repeats": repeating, "cells": counts.together.nnz},
        "mix": dict(mix.weights),
        "attention": dict(mix.exponents),
        "gain": {"fitted": bool(score), **gains},
        "rope": {"theta": THETA},
    }
    return Compiled(model, figures, (score,) if score else ())
