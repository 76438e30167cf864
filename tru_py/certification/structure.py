"""The predicates on a model's weights."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tru_py.certification.certificate import Certificate
from tru_py.certification.heads import asymmetry, output_error, value_error
from tru_py.certification.report import Check, at_least, at_most, brief, not_applicable
from tru_py.core.aliases import Array
from tru_py.core.model import Model
from tru_py.core.threads import gram
from tru_py.passes.ct0.gain import output_gain
from tru_py.reference.forward import Forward
from tru_py.storage import keys
from tru_py.storage.container import Container

# The relative error that storing a weight may cause. Coarser types get _COARSE.
_ROUNDING = {"F32": 1e-6, "F16": 1e-3, "BF16": 1e-2, "Q8_0": 1e-2}
_COARSE = 0.15
SPINE_BOUND = 1e-3


@dataclass(frozen=True, eq=False)
class Subject:
    """A file under examination."""

    container: Container
    certificate: Certificate
    forward: Forward  # in f64

    @property
    def model(self) -> Model:
        return self.forward.model

    def rounding(self, field: str) -> float:
        """Of a block's tensor, in the coarsest type that it has or had."""
        names = [keys.tensor_name(field, block) for block in range(len(self.model.blocks))]
        kinds = [self.container.tensors[name].kind.name for name in names]
        kinds += [then.type for name in names if (then := self.certificate.digests.tensors.get(name))]
        return max(_ROUNDING.get(kind, _COARSE) for kind in kinds)


def finite(subject: Subject) -> Check:
    broken = [name for name, tensor in subject.container.tensors.items() if not tensor.is_finite()]
    return at_most("finite", len(broken), 0, ", ".join(broken[:3]) or "tensors with a NaN or an infinity")


def retrieval(subject: Subject) -> Iterator[Check]:
    model, claims = subject.model, subject.certificate.retrieval_heads
    if not claims:
        yield from (not_applicable(name, "no retrieval head") for name in ("W_V = I", "W_O = c·I"))
        return
    heads = {(head.block, head.index): head for head in model.anatomy.heads}
    errors = np.full((len(claims), 2), np.inf)  # a claimed head that the anatomy lacks fails
    for row, claim in zip(errors, claims, strict=True):
        if head := heads.get((claim.block, claim.index)):
            row[:] = value_error(model, head), output_error(model, head, claim.value)
    gains = brief(list(dict.fromkeys(claim.value for claim in claims)))
    yield at_most("W_V = I", errors[:, 0].max(), subject.rounding("value"), f"retrieval heads: {len(claims)}")
    yield at_most("W_O = c·I", errors[:, 1].max(), subject.rounding("output"), f"c = {gains}")


def directedness(subject: Subject) -> Check:
    """Each head that was built directed keeps at least half of its asymmetry. The row shows the worst."""
    name, model, claims = "QKᵀ asymmetry", subject.model, subject.certificate.directed_heads
    if not subject.certificate.input.directed:
        return not_applicable(name, "the graph is undirected")
    if not claims:
        return not_applicable(name, "no head was built to tell a pair of tokens from its reverse")
    found = np.array([asymmetry(model, claim.block, claim.index) for claim in claims])
    worst = int(np.argmin(found - [claim.value / 2 for claim in claims]))
    return at_least(name, found[worst], claims[worst].value / 2, f"directed heads: {len(claims)}")


def recorded_spectrum(certificate: Certificate) -> Array | None:
    values = certificate.passes.get("spine", {}).get("spectrum")
    if not isinstance(values, list) or not values or not all(isinstance(v, float) and v > 0 for v in values):
        return None
    return np.array(values)


def spine_and_gain(subject: Subject) -> Iterator[Check]:
    """ct0's embedding is U√Σ, so EᵀE gives the spectrum back, and the spectrum gives c."""
    certificate, embedding = subject.certificate, subject.model.embedding
    if certificate.options.get("recipe") != "ct0":
        return
    spectrum = recorded_spectrum(certificate)
    if spectrum is None or len(spectrum) > embedding.shape[1]:
        yield Check("spine", None, None, "fails", "the recorded spectrum is unusable")
        return
    if subject.container.tensors[keys.tensor_name("embedding")].kind.name != "F32":
        yield not_applicable("spine", "the embedding was stored anew in a coarser type")
    else:
        expected = np.pad(spectrum, (0, embedding.shape[1] - len(spectrum)))
        units = np.sqrt(np.maximum(expected, spectrum.min()))
        skew = (gram(embedding, embedding) - np.diag(expected)) / np.outer(units, units)
        yield at_most("spine", np.abs(skew).max(), SPINE_BOUND, "EᵀE against the recorded spectrum")
    gain, model = output_gain(spectrum), subject.model
    gaps = [output_error(model, head, gain) for head in model.anatomy.heads if head.gain is not None]
    note = f"W_O against 1 + log₂(σ₁/σ_k) = {gain:.4g}"
    yield at_most("gain", max(gaps, default=np.inf), max(subject.rounding("output"), 1e-3), note)
