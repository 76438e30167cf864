"""The predicates on what a model does, through the f64 forward."""

from collections.abc import Iterator

import numpy as np

from tru_py.certification.probes import drift, passage, phrases_of, run_probes
from tru_py.certification.report import Check, at_most, not_applicable
from tru_py.certification.structure import Subject
from tru_py.core.aliases import Array
from tru_py.core.followers import MOST_UNSEEN
from tru_py.core.threads import each, serial_blas
from tru_py.metrics.confidence import after_each
from tru_py.metrics.ranking import mrr
from tru_py.reference.forward import BlockTrace, Forward

F16_MAX = 65_504.0
PASSAGE = 64  # tokens
EXACT_DRIFT = 1e-5
DERIVED_DRIFT = 0.25


def prompt_of(subject: Subject) -> Array:
    model = subject.model
    return passage(subject.certificate.probes, model.vocabulary, max(2, min(PASSAGE, model.context_length)))


def _halved_by_runtimes(forward: Forward, prompt: Array) -> Iterator[tuple[str, Array]]:
    """The values that llama.cpp may hold as f16."""
    model = forward.model
    trace: list[BlockTrace] = []
    last = forward.residual(prompt, trace=trace)
    yield "the output head's input", forward.normalise(last, model.output_norm)
    for index, (block, step) in enumerate(zip(model.blocks, trace, strict=True)):
        attended = step.residual + step.mixed.swapaxes(1, 2).reshape(1, len(prompt), -1) @ block.output.T
        # Flash attention sums values before it normalises them, so the sum grows with the context.
        summed = step.mixed[:, :, -1] / step.attention[:, :, -1].max(axis=-1, keepdims=True)
        parts = {
            "attention input": forward.normalise(step.residual, block.attention_norm),
            "queries": step.queries,
            "keys": step.keys,
            "values": step.values,
            "sum of values over a full context": summed * (model.context_length / len(prompt)),
            "feed-forward input": forward.normalise(attended, block.feed_norm),
            "activations": step.activations,
        }
        yield from ((f"block {index}'s {name}", values) for name, values in parts.items())


def headroom(subject: Subject, forward: Forward) -> Check:
    model = subject.model
    weights = [model.embedding, model.output_head]
    weights += [array for block in model.blocks for array in vars(block).values() if np.ndim(array) == 2]
    named = [*_halved_by_runtimes(forward, prompt_of(subject)), *(("a weight", array) for array in weights)]
    if subject.certificate.f16_norms:
        norms = [model.output_norm, *(norm for b in model.blocks for norm in (b.attention_norm, b.feed_norm))]
        named.append(("a norm's weights", np.concatenate(norms)))
    peaks = each(lambda pair: np.maximum(pair[1].max(initial=0), -pair[1].min(initial=0)), named)
    worst = int(np.argmax(peaks))
    return at_most("f16 headroom", peaks[worst], F16_MAX, f"the largest value is in {named[worst][0]}")


def confidence(subject: Subject) -> Check:
    """The highest probability, after a frequent token alone, of a token that is not on its record."""
    name, records = "false confidence", subject.certificate.followers
    if not records:
        return not_applicable(name, "no counts of frequent tokens are recorded")

    def worst_unseen(piece: slice, probabilities: Array) -> Array:
        for row, record in zip(probabilities, records[piece], strict=True):
            row[[token for token, count in record.seen if count]] = 0
        return np.column_stack([probabilities.max(axis=1), probabilities.argmax(axis=1)])

    tokens, labels = np.array([record.token for record in records]), subject.model.vocabulary.tokens
    with serial_blas():
        found = np.concatenate(after_each(Forward(subject.model, np.float32), tokens, worst_unseen))
    worst = int(found[:, 0].argmax())
    pair = f"{labels[int(found[worst, 1])][:24]!r} after {labels[tokens[worst]][:24]!r}"
    return at_most(name, found[worst, 0], MOST_UNSEEN, f"{pair}; frequent tokens: {len(records):,}")


def probes(subject: Subject, forward: Forward, derived: bool) -> Check:
    """An exact file is held to its worst probe, and a derived copy to their mean."""
    then = subject.certificate.probes
    now = run_probes(forward, phrases_of(then))
    drifts = [drift(*pair) for pair in zip(then, now, strict=True)]
    found, expected = (mrr(np.array([probe.rank for probe in run])) for run in (now, then))
    if not derived:
        return at_most("probes", np.max(drifts), EXACT_DRIFT, f"drift on {len(then)} probes; MRR {found:.3f}")
    nats = np.mean([abs(a.log_probability - b.log_probability) for a, b in zip(then, now, strict=True)])
    note = f"mean drift on {len(then)} probes, {nats:.2g} nats; MRR {found:.3f}, was {expected:.3f}"
    return at_most("probes", float(np.mean(drifts)), DERIVED_DRIFT, note)
