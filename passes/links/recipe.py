"""The predictive recipe for links: spec/links.md."""

import numpy as np

from tru_py.compiled import Compiled, Score
from tru_py.evaluation.link_baselines import recent_baselines
from tru_py.evaluation.link_trial import held_back_label, link_scores, link_trial
from tru_py.evaluation.scorers import Logits
from tru_py.graph import Links
from tru_py.holdback import split_links
from tru_py.options import Options
from tru_py.passes.links.blend import Lesson, Weights, blend, lesson
from tru_py.passes.links.features import Snapshot, snapshot
from tru_py.passes.links.lower import Plan, lower, plan
from tru_py.passes.links.table import logit_table
from tru_py.progress import stage
from tru_py.threads import each

LESSONS = 4  # before the held-back one
LARGE = 1_000_000  # links, from which one lesson is plenty


def _earlier_lessons(links: Links) -> list[Lesson]:
    """Each from a tenth of the links, given the rest, of which the next lesson takes a tenth again."""
    splits = []
    for _ in range(LESSONS if len(links) < LARGE else 1):
        splits.append(split_links(links))
        links = splits[-1][0]
    return [taught for taught in each(lambda split: lesson(snapshot(split[0]), split[1]), splits) if taught]


def _held_back_scores(
    rest: Links, held: Links, before: Snapshot, weights: Weights | None, shape: Plan
) -> tuple[Score, ...]:
    trial = link_trial(rest, held)
    if not len(trial.sources):
        return ()
    model, _ = lower(logit_table(before, weights), rest.vocabulary, shape)
    return link_scores(trial, Logits(model, np.float32), recent_baselines(rest), held_back_label(held))


def compile_links(links: Links, options: Options) -> Compiled:
    shape = plan(links.vocabulary, options)
    rest, held = split_links(links)
    with stage("blend"):
        lessons = _earlier_lessons(rest)
        weights = blend(lessons)
    with stage("held-back scores"):
        before = snapshot(rest)
        scores = _held_back_scores(rest, held, before, weights, shape)
    with stage("mix"):
        if newest := lesson(before, held):
            weights = blend([newest, *lessons], weights)
        del before, lessons
        table = logit_table(snapshot(links), weights)
    with stage("spine"):
        model, figures = lower(table, links.vocabulary, shape)
    fitted = [round(float(weight), 3) for group in (weights or {}).values() for weight in group]
    mix = {"lifts": table.lifts.nnz, "fitted_weights": fitted or None}
    return Compiled(model, {"mix": mix, **figures}, scores)
