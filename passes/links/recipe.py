"""The predictive recipe for links: spec/links.md."""

import numpy as np

from tru_py.core.compiled import Compiled, Score
from tru_py.core.holdback import split_links
from tru_py.core.links import Links
from tru_py.core.options import Options
from tru_py.core.progress import stage
from tru_py.core.threads import each
from tru_py.metrics.link_baselines import recent_baselines
from tru_py.metrics.links import held_back_label, link_scores, link_trial
from tru_py.metrics.scorers import Logits
from tru_py.passes.common.confidence import capped
from tru_py.passes.links.blend import Fold, Weights, blend, sampled_fold
from tru_py.passes.links.features import Snapshot, snapshot
from tru_py.passes.links.lower import LinkShape, lower, plan
from tru_py.passes.links.mix import logit_table

FOLDS = 4  # before the held-back one
LARGE = 1_000_000  # links, from which one fold is plenty


def _earlier_folds(links: Links) -> list[Fold]:
    """Each from a tenth of the links, given the rest, of which the next fold takes a tenth again."""
    splits = []
    for _ in range(FOLDS if len(links) < LARGE else 1):
        splits.append(split_links(links))
        links = splits[-1][0]
    return [fold for fold in each(lambda split: sampled_fold(snapshot(split[0]), split[1]), splits) if fold]


def _held_back_scores(
    rest: Links, held: Links, before: Snapshot, weights: Weights | None, shape: LinkShape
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
        folds = _earlier_folds(rest)
        weights = blend(folds)
    with stage("held-back scores"):
        before = snapshot(rest)
        scores = _held_back_scores(rest, held, before, weights, shape)
    with stage("mix"):
        if newest := sampled_fold(before, held):
            weights = blend([newest, *folds], weights)
        del before, folds
        table = logit_table(snapshot(links), weights)
    with stage("spine"):
        model, figures = lower(table, links.vocabulary, shape)
    with stage("confidence"):
        model, followers = capped(model, links.summed(np.ones(len(links))), slice(model.width - 2))
    fitted = [round(float(weight), 3) for group in (weights or {}).values() for weight in group]
    mix = {"lifts": table.lifts.nnz, "fitted_weights": fitted or None}
    return Compiled(model, {"mix": mix, **figures}, scores, followers)
