"""Held-back scores of a ct0 model that was built from the rest of its input."""

from collections.abc import Sequence
from dataclasses import replace

from scipy.sparse import csr_array

from tru_py.core.aliases import Array
from tru_py.core.compiled import Score
from tru_py.core.links import Links
from tru_py.core.model import Model
from tru_py.metrics.link_baselines import recent_baselines
from tru_py.metrics.links import auc_samples, link_scores, link_trial
from tru_py.metrics.ranking import auc
from tru_py.metrics.scorers import DotProducts, Logits
from tru_py.passes.common.held_back import held_back_perplexity

_LOGITS = 2**26  # how many a compile computes for its certificate
_LINKS = 32_768  # and how many held-back links it scores
_LEAST_RANKED = 32


def stream_scores(model: Model, pairs: csr_array, runs: Sequence[Array]) -> tuple[Score, ...]:
    """Perplexity on held-back runs, each alone, beside a bigram model of the same `pairs`."""
    runs = runs[:: -(-sum(map(len, runs)) * len(model.embedding) // _LOGITS)]
    return (held_back_perplexity(model, pairs, runs),)


def graph_scores(model: Model, targets: Array, rest: Links, held: Links) -> tuple[Score, ...]:
    """MRR and AUC of the logits, then the AUC of the spine's directed score, which no tied file holds."""
    trial = link_trial(rest, held.select(slice(None, None, -(-len(held) // _LINKS))))
    step = max(1, len(trial.ranked) // max(_LEAST_RANKED, _LOGITS // len(model.embedding)))
    trial = replace(trial, ranked=trial.ranked[::step])  # each rank costs a pass over every node
    asked = f"{len(trial.sources):,} {'of the newest' if held.timed else 'held-back'} links of the input"
    ranked = f" (MRR: {len(trial.ranked):,} of them)" if len(trial.ranked) < len(trial.sources) else ""
    data = f"{asked}{ranked}, by a model of the rest"
    scores = link_scores(trial, Logits(model), recent_baselines(rest), data)
    baselines = {score.measure: score.baselines for score in scores}
    directed = auc_samples(trial, DotProducts(model.embedding, targets))
    return scores + tuple(
        Score(f"spine_{measure}", auc(*sides), baselines[measure], data)
        for measure, sides in directed.items()
    )
