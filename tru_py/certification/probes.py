"""Running probes through the f64 forward, and comparing two runs."""

from collections.abc import Sequence

import numpy as np

from tru_py.certification.certificate import Probe, plain
from tru_py.core.aliases import Array
from tru_py.core.vocabulary import Vocabulary
from tru_py.metrics.ranking import mean_ranks
from tru_py.reference.forward import Forward


def phrases_of(probes: Sequence[Probe]) -> Array:
    """(probes, length): each context, then its answer."""
    return np.array([[*probe.context, probe.answer] for probe in probes])


def _probe(phrase: Array, logits: Array) -> Probe:
    centred = logits - logits.mean()
    answer, peak = centred[phrase[-1]], centred.max()
    figures = {
        "logit": answer,
        "spread": np.sqrt(centred @ centred / len(centred)),
        "log_probability": answer - peak - np.log(np.exp(centred - peak).sum()),
        "rank": mean_ranks(logits[None], phrase[-1:])[0],
    }
    return Probe(context=phrase[:-1].tolist(), answer=int(phrase[-1]), **plain(figures))


def run_probes(forward: Forward, phrases: Array) -> list[Probe]:
    logits = forward.read_out(forward.residual(phrases[:, :-1], first=-1)[:, 0])
    return [_probe(phrase, row) for phrase, row in zip(phrases, logits, strict=True)]


def drift(recorded: Probe, found: Probe) -> float:
    """How far a probe moved: in nats, or in units of the logits' spread where that is smaller, as in ct0."""
    unit = max(min(recorded.spread, 1), (abs(recorded.logit) + recorded.spread) / 100, 1e-30)
    moved = max(abs(found.logit - recorded.logit), abs(found.spread - recorded.spread))
    return max(moved / unit, abs(found.log_probability - recorded.log_probability) / max(unit, 1))


def passage(probes: Sequence[Probe], vocabulary: Vocabulary, limit: int) -> Array:
    """The probes end to end as one prompt of `limit` tokens, repeated where they are too few."""
    phrases = phrases_of(probes)[:, int(vocabulary.adds_start) :]
    return vocabulary.opened(np.resize(phrases, (1, limit)))[0, :limit]
