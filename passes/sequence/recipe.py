"""The predictive recipe for text and walks: the passes, in order."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from tru_py.core.aliases import Array
from tru_py.core.compiled import Compiled, Score
from tru_py.core.corpus import Corpus
from tru_py.core.holdback import held_runs
from tru_py.core.options import Options
from tru_py.core.progress import stage
from tru_py.passes.sequence import rope
from tru_py.passes.sequence.attention import solve_tables
from tru_py.passes.sequence.circuit import Circuit, Gains
from tru_py.passes.sequence.contexts import choose_contexts
from tru_py.passes.sequence.gain import fit_gains, held_back_scores
from tru_py.passes.sequence.ingest import count_followers, pair_counts
from tru_py.passes.sequence.lowering import lower
from tru_py.passes.sequence.mix import mix
from tru_py.passes.sequence.opening import Opening, opening_of
from tru_py.passes.sequence.plan import Plan, plan
from tru_py.passes.sequence.recall import recall
from tru_py.passes.sequence.retrieval import copying
from tru_py.passes.sequence.spine import first_factors, refine
from tru_py.passes.sequence.stream import around, sample
from tru_py.passes.sequence.trial import Trial

SAMPLE = 3_000_000  # tokens from which contexts and copy codes are drawn, at most
TINY = 400  # tokens; a twentieth of fewer says nothing of the gains
SMALL = 400_000  # tokens; up to here the shipped model is built afresh, and above it the trial's is updated
SWEEPS = 3, 2  # of the spine, when building and when updating
STEPS = 4, 3  # of the attention tables


@dataclass(frozen=True, eq=False)
class Built:
    circuit: Circuit
    followers: csr_array
    figures: dict[str, dict[str, Any]]


def _positions(corpus: Corpus, spans: Sequence[slice], opening: Opening) -> Array:
    """The text that the attention tables are solved on. They cost most, so they see the least."""
    return sample(corpus, spans, min(max(len(corpus.ids) // 40, 1_250_000), SAMPLE), opening.token)


def build(corpus: Corpus, spans: Sequence[slice], shape: Plan) -> Built:
    """Solve a circuit from these spans of a corpus."""
    vocabulary, opening = corpus.vocabulary, opening_of(corpus)
    with stage("ingest"):
        ids = sample(corpus, spans, SAMPLE, opening.token)
        contexts = choose_contexts(ids, len(vocabulary), vocabulary.end, shape.depth, shape.memories)
        followers = count_followers(corpus, spans, contexts, opening.token)
    with stage("mix"):
        mixed = mix(followers, contexts)
    with stage("spine"):
        factors, spine_figures = first_factors(mixed, shape.rank)
        factors = refine(mixed, factors, SWEEPS[0])
    with stage("attention"):
        tables = solve_tables(_positions(corpus, spans, opening), opening, mixed, factors.outputs, STEPS[0])
    with stage("retrieval"):
        counts = followers.sum(axis=0)
        copied = copying(ids, counts, shape.copy_width)
    circuit = Circuit(vocabulary, shape, opening, counts, mixed.prior, contexts, factors, tables, copied)
    return Built(circuit, followers, {"mix": mixed.figures(), "spine": spine_figures})


def update(corpus: Corpus, spans: Sequence[slice], built: Built) -> Built:
    """Add the spans that `built` lacks, and solve on from where it stands. Its contexts and codes stay."""
    old = built.circuit
    with stage("ingest"):
        followers = built.followers + count_followers(corpus, spans, old.contexts, old.opening.token)
    with stage("mix"):
        mixed = mix(followers, old.contexts)
    with stage("spine"):
        factors = refine(mixed, old.factors, SWEEPS[1])
    with stage("attention"):
        ids = _positions(corpus, [slice(0, len(corpus.ids))], old.opening)
        tables = solve_tables(ids, old.opening, mixed, factors.outputs, STEPS[1], old.tables)
    circuit = replace(old, counts=followers.sum(axis=0), prior=mixed.prior, factors=factors, tables=tables)
    return Built(circuit, followers, {**built.figures, "mix": mixed.figures()})


@stage("gain")
def calibrate(corpus: Corpus, runs: Sequence[slice], rest: Built) -> tuple[Gains, tuple[Score, ...]]:
    trial = Trial(rest.circuit, [np.asarray(corpus.ids[run]) for run in runs])
    gains = fit_gains(trial)
    return gains, held_back_scores(trial, gains, pair_counts(rest.followers, rest.circuit.contexts))


def solve(corpus: Corpus, options: Options) -> tuple[Built, Gains, tuple[Score, ...]]:
    """A circuit of the whole corpus, with the gains and scores of one built without the held-back part."""
    length, runs = len(corpus.ids), held_runs(corpus)
    shape = plan(corpus.vocabulary, length, options)
    if length < TINY:
        return build(corpus, [slice(0, length)], shape), Gains().with_faint_retrieval(), ()
    rest = build(corpus, around(runs, length), shape)
    gains, scores = calibrate(corpus, runs, rest)
    whole = build(corpus, [slice(0, length)], shape) if length <= SMALL else update(corpus, runs, rest)
    return whole, gains, scores


def compile_text(corpus: Corpus, options: Options) -> Compiled:
    built, gains, scores = solve(corpus, options)
    with stage("lower"):
        model, recalled = recall(lower(built.circuit, gains), corpus)
    prior = built.circuit.prior.astype(float)
    figures: dict[str, dict[str, Any]] = {
        "ingest": {"states_by_length": [level.stop - level.start for level in built.circuit.contexts.levels]},
        "focus": {"prior_entropy": float(-prior @ np.log(prior))},
        **built.figures,
        "gain": {"fitted": bool(scores), **gains.groups},
        **({"recall": recalled} if recalled["prompts"] else {}),
        "rope": {"theta": rope.THETA},
    }
    return Compiled(model, figures, scores)
