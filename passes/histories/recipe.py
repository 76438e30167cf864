"""The predictive recipe for users' histories: spec/histories.md."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tru_py.core.compiled import Compiled, Score
from tru_py.core.habits import with_habits
from tru_py.core.histories import Histories
from tru_py.core.marks import DISLIKED, with_marks
from tru_py.core.options import Options
from tru_py.core.progress import stage
from tru_py.core.rows import summed_rows
from tru_py.metrics.histories import ndcg_score
from tru_py.passes.circuit.component import Gains
from tru_py.passes.circuit.lowering import lower
from tru_py.passes.circuit.nodes import NodeShape
from tru_py.passes.circuit.power_law import CONTEXT_LENGTH, THETA
from tru_py.passes.circuit.queries import NodeSolution
from tru_py.passes.common.codes import node_codes
from tru_py.passes.common.least_squares import Factors
from tru_py.passes.histories.circuit import POPULAR, gain_name, history_circuit, plan
from tru_py.passes.histories.cold import attribute_matrix, fill_cold
from tru_py.passes.histories.gain import fit_gains
from tru_py.passes.histories.held_back import HeldBack, split
from tru_py.passes.histories.ingest import Cooccurrences, ingest
from tru_py.passes.histories.mix import fit_mix
from tru_py.passes.histories.topics import factorise
from tru_py.passes.histories.weights import REPEATS, TOPICS, TRANSITIONS, Mix, first_mixes
from tru_py.reference.last_position import LastPosition
from tru_py.storage.llama import as_stored

# Subtracting a history's codes would bury the ranking in their noise, so the sampler leaves its items out.
NO_REPEATS = {"repeat_penalty": 1000.0, "penalty_window": CONTEXT_LENGTH}


@dataclass(frozen=True, eq=False)
class Fit:
    mixes: Mapping[bool, Mix]
    gains: Gains
    topics: Factors | None = None
    scores: tuple[Score, ...] = ()


def solve(
    counts: Cooccurrences, topics: Factors, mixes: Mapping[bool, Mix], shape: NodeShape
) -> NodeSolution:
    nodes = counts.vocabulary.nodes
    codes = node_codes(topics, counts.uses, nodes, shape.code_width)
    tables = {TOPICS: topics, TRANSITIONS: Factors(summed_rows(counts.summed(mixes[False]), codes), codes)}
    if counts.repeats:
        own = node_codes(None, counts.uses, nodes, shape.second_width)
        tables[REPEATS] = Factors(own, mixes[max(mixes)].sum(counts.repeats)[:, None] * own)
    priors = {gain_name("prior", closed): mix.sum(counts.priors) for closed, mix in mixes.items()}
    if not counts.uses[nodes].all():
        attributes, read = attribute_matrix(counts.vocabulary), (tables[TOPICS], tables[TRANSITIONS])
        fill_cold(
            attributes,
            np.sqrt(counts.uses),
            [side for table in read for side in (table.states, table.outputs)],
        )
        fill_cold(attributes, np.sign(counts.uses), [prior[:, None] for prior in priors.values()])
    return NodeSolution(counts.vocabulary, tables, priors | {POPULAR: np.log1p(counts.uses)})


def _fit(rest: Histories, held: Mapping[bool, HeldBack], shape: NodeShape) -> Fit:
    with stage("ingest"):
        counts = ingest(rest)
    with stage("spine"):
        topics = factorise(counts.together, shape.rank)
    with stage("mix"):
        mixes, near = first_mixes(rest.habits), {}
        for closed, asked in held.items():
            seen = counts.as_one_channel(mixes[False]) if closed else counts
            mixes[closed], near[closed] = fit_mix(seen, topics, mixes[closed], shape.head_size, asked.fitted)
    with stage("gain"):
        circuit, solution = (
            history_circuit(rest.vocabulary, shape, mixes),
            solve(counts, topics, mixes, shape),
        )
        gains = dict(circuit.first_gains)
        for closed, asked in held.items():
            gains |= fit_gains(circuit, solution, near[closed], asked.fitted)
    with stage("held-back scores"):
        scorer = LastPosition(as_stored(lower(circuit, solution, gains)))
        scores = tuple(
            ndcg_score(
                scorer,
                asked.scored,
                f"{len(asked.scored):,} held-back {'visits' if closed else 'rows'}, by a model of the rest",
            )
            for closed, asked in sorted(held.items(), reverse=True)
        )
    return Fit(mixes, gains, topics, scores)


def compile_histories(histories: Histories, options: Options) -> Compiled:
    """A model of the whole table, with the mixes, gains and scores of one without the held-back rows."""
    habits = histories.habits
    vocabulary = with_marks(
        with_habits(histories.vocabulary, habits), (DISLIKED,) * (habits.neutral is not None)
    )
    with stage("ingest"):
        histories = replace(histories, vocabulary=vocabulary)
        shape, (rest, held) = plan(histories, options), split(histories)
    fit = _fit(rest, held, shape) if held else Fit(first_mixes(habits), {})
    with stage("ingest"):
        counts = ingest(histories)
    with stage("spine"):
        topics = factorise(counts.together, shape.rank, fit.topics)
    with stage("lower"):
        circuit = history_circuit(vocabulary, shape, fit.mixes)
        gains = fit.gains or circuit.first_gains
        model = lower(circuit, solve(counts, topics, fit.mixes, shape), gains)
    figures: dict[str, dict[str, Any]] = {
        "ingest": {"ordered": habits.ordered, "repeats": habits.repeats, "cells": counts.together.nnz},
        "mix": {
            gain_name(name, closed): value
            for closed, mix in fit.mixes.items()
            for name, value in mix.fitted.items()
        },
        "attention": {
            gain_name(name, closed): value
            for closed, mix in fit.mixes.items()
            for name, value in mix.exponents.items()
        },
        "gain": {"fitted": bool(held), **gains},
        "rope": {"theta": THETA},
    }
    return Compiled(replace(model, sampling={} if habits.repeats else NO_REPEATS), figures, fit.scores)
