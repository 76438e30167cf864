"""The predictive recipe for links: spec/links.md."""

from dataclasses import replace

import numpy as np

from tru_py.core.compiled import Compiled, Score
from tru_py.core.holdback import split_links
from tru_py.core.known_links import with_last_time
from tru_py.core.link_prompts import SPARES
from tru_py.core.links import Links
from tru_py.core.marks import ACTIVE, FROM, TO, spares_of, with_marks
from tru_py.core.options import Options
from tru_py.core.progress import stage
from tru_py.core.threads import meanwhile
from tru_py.core.vocabulary import Vocabulary
from tru_py.metrics.link_baselines import recent_baselines
from tru_py.metrics.links import held_back_label, link_scores, link_trial
from tru_py.metrics.scorers import Logits
from tru_py.passes.circuit.circuit import Circuit
from tru_py.passes.circuit.component import Gains
from tru_py.passes.circuit.lowering import lower
from tru_py.passes.circuit.nodes import NodeShape
from tru_py.passes.circuit.queries import NodeSolution
from tru_py.passes.common.codes import node_codes
from tru_py.passes.common.least_squares import Factors
from tru_py.passes.links.blend import Weights, blend, earlier_folds, sampled_fold
from tru_py.passes.links.circuit import (
    ACTIVITY,
    CLOSED_PRIOR,
    CODES,
    LIFTS,
    NEWCOMER,
    PRIOR,
    TOPICS,
    link_circuit,
    plan,
)
from tru_py.passes.links.features import snapshot
from tru_py.passes.links.gain import link_gains
from tru_py.passes.links.mix import LogitTable, logit_table
from tru_py.passes.links.spine import coded, factorise
from tru_py.storage.llama import as_stored

ACTIVITY_UNIT = (
    4.0  # in the output head: no less than the prior beside it, so that their block holds it exactly
)


def _live(links: Links) -> Vocabulary:
    """With the marks and the spare nodes that later links need."""
    if links.times is None:
        return links.vocabulary
    vocabulary = with_last_time(links.vocabulary, links.times.max())
    return with_marks(vocabulary, (TO, FROM, ACTIVE), min(SPARES, len(vocabulary)))


def solve(
    table: LogitTable, topics: Factors | None, vocabulary: Vocabulary, shape: NodeShape
) -> NodeSolution:
    offsets = np.clip(table.offsets - table.activity @ table.offsets, -20, 20).astype(np.float32)[:, None]
    tables = {ACTIVITY: Factors(offsets / ACTIVITY_UNIT, np.full_like(offsets, ACTIVITY_UNIT))}
    tables |= {TOPICS: topics} if topics else {}
    tables |= {LIFTS: coded(table, topics, vocabulary.nodes, shape)} if shape.code_width else {}
    if shape.second_width:
        owners = slice(vocabulary.nodes.start, spares_of(vocabulary).stop)
        codes = node_codes(
            None, np.where(table.known, table.activity + table.popularity, 1), owners, shape.second_width
        )
        tables[CODES] = Factors(codes, codes)
    known = np.where(table.known, table.prior, table.popularity @ table.prior)
    return NodeSolution(
        vocabulary, tables, {PRIOR: table.prior, CLOSED_PRIOR: known, NEWCOMER: 1.0 * ~table.known}
    )


def _trial(
    rest: Links, held: Links, table: LogitTable, circuit: Circuit, shape: NodeShape
) -> tuple[Factors | None, Gains, tuple[Score, ...]]:
    """The topics, gains and scores of a model of the rest."""
    with stage("spine"):
        topics = factorise(table, shape.rank) if shape.rank else None
        solution = solve(table, topics, rest.vocabulary, shape)
    with stage("gain"):
        gains = link_gains(circuit, solution, rest, held, table.known, table.prior)
    with stage("held-back scores"):
        if not len((trial := link_trial(rest, held)).sources):
            return topics, gains, ()
        model = lower(circuit, solution, gains)
        del solution
        return (
            topics,
            gains,
            link_scores(trial, Logits(as_stored(model)), recent_baselines(rest), held_back_label(held)),
        )


def compile_links(links: Links, options: Options) -> Compiled:
    """A model of all links, with the gains and the scores of one built without the held-back tenth."""
    links = replace(links, vocabulary=(vocabulary := _live(links)))
    (shape, notes), (rest, held) = plan(vocabulary, options), split_links(links)
    circuit = link_circuit(vocabulary, shape)
    with stage("blend"), meanwhile(lambda: (now := snapshot(rest), sampled_fold(now, held))) as latest:
        earlier = blend(folds := earlier_folds(rest))
    before, newest = latest.result()

    def of_all() -> tuple[Weights | None, LogitTable]:
        weights = blend([newest, *folds], earlier) if newest else earlier
        return weights, logit_table(snapshot(links), weights)

    with meanwhile(of_all) as whole:
        with stage("mix"):
            table = logit_table(before, earlier)
        del latest, before
        topics, gains, scores = _trial(rest, held, table, circuit, shape)
    weights, table = whole.result()
    with stage("spine"):
        solution = solve(table, topics and factorise(table, shape.rank, topics), vocabulary, shape)
    with stage("lower"):
        model = lower(circuit, solution, gains)
    fitted = [round(float(weight), 3) for group in (weights or {}).values() for weight in group]
    figures = {"mix": {"lifts": table.lifts.nnz, "fitted_weights": fitted or None}, "gain": gains}
    return Compiled(model, figures, scores, notes=notes)
