"""Building the certificate for a model that is about to be written."""

from collections.abc import Mapping
from dataclasses import asdict
from importlib.metadata import version
from typing import Any

from tru_py.certification import certificate as stored
from tru_py.certification.certificate import (
    Certificate,
    FollowerCounts,
    HeadClaim,
    InputRecord,
    RecordedScore,
    StartRecord,
    plain,
)
from tru_py.certification.digests import digests_of
from tru_py.certification.heads import asymmetry
from tru_py.certification.probe_sampling import sample_probes
from tru_py.certification.probes import run_probes
from tru_py.certification.structure import Subject
from tru_py.core.compiled import Compiled
from tru_py.core.input import Input
from tru_py.core.model import Model
from tru_py.core.options import Options
from tru_py.core.threads import serial_blas
from tru_py.reference.forward import Forward
from tru_py.storage.container import Container
from tru_py.storage.llama import as_stored, decode, encode

LEAST_ASYMMETRY = 1e-3  # that a directed head must have


def tool() -> str:
    return f"tru {version('tru-py')}"


def _directed_heads(model: Model) -> list[HeadClaim]:
    """The heads that the recipe declares directed. One that was built symmetric fails its claim."""
    return [
        HeadClaim(block=head.block, index=head.index, value=max(float(f"{found:.4g}"), 2 * LEAST_ASYMMETRY))
        for head in model.anatomy.heads
        if head.directed
        for found in [asymmetry(model, head.block, head.index)]
    ]


def _build(compiled: Compiled, read: Input, **provenance: Any) -> Subject:
    container = encode(compiled.model)
    model = as_stored(compiled.model, container) if provenance["origin"] == "compiled" else decode(container)
    forward = Forward(model)
    sample = sample_probes(read)
    with serial_blas():
        probes = run_probes(forward, model.vocabulary.opened(sample.phrases))
        directed_heads = _directed_heads(model) if sample.directed else []
    certificate = Certificate(
        version=stored.VERSION,
        tool=tool(),
        input=InputRecord(
            format=read.format, digest=read.digest, counts=plain(read.counts), directed=sample.directed
        ),
        passes=plain(compiled.figures),
        scores=[RecordedScore(**plain(asdict(score))) for score in compiled.scores],
        retrieval_heads=[
            HeadClaim(block=head.block, index=head.index, value=plain(float(head.gain)))
            for head in model.anatomy.heads
            if head.gain is not None
        ],
        directed_heads=directed_heads,
        probe_source=sample.source,
        probes=probes,
        digests=digests_of(container),
        followers=[
            FollowerCounts(token=row.token, uses=row.uses, seen=list(row.counts.items()))
            for row in compiled.followers
        ],
        **provenance,
    )
    return Subject(stored.with_certificate(container, certificate), certificate, forward)


def certified(compiled: Compiled, read: Input, options: Options) -> Subject:
    """A compiled model in its stored types, with its certificate."""
    provenance = {
        "options": asdict(options),
        "rebuilt_on_everything": bool(compiled.scores) and compiled.held_back,
        "f16_norms": True,
    }
    return _build(compiled, read, origin="compiled", **provenance)


def certified_trained(
    trained: Compiled, read: Input, training: Mapping[str, Any], start: Container | None
) -> Container:
    """A trained model with its certificate. `start` is the file that training began from, if any."""
    began, f16_norms = None, True
    if start is not None:
        old = stored.stored_certificate(start, "the starting model")
        checksum = str(start.entries.get(stored.CHECKSUM))
        f16_norms = old.f16_norms
        began = StartRecord(seal=checksum, origin=old.origin, input=old.input, options=old.options)
    provenance = {"options": {}, "training": plain(training), "start": began, "f16_norms": f16_norms}
    return _build(trained, read, origin="trained", rebuilt_on_everything=False, **provenance).container
