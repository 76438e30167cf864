"""Certifying a file: recomputing what its certificate claims."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from tru_py.certification import behaviour, structure
from tru_py.certification.certificate import Certificate, stored_certificate
from tru_py.certification.integrity import integrity
from tru_py.certification.report import Check, Report, recorded
from tru_py.certification.structure import Subject
from tru_py.core.aliases import PathLike
from tru_py.core.errors import TruError
from tru_py.core.model import Model
from tru_py.reading.request import Reading
from tru_py.reference.forward import Forward
from tru_py.storage.container import Container
from tru_py.storage.llama import decode
from tru_py.storage.parser import read_container


def _fits(certificate: Certificate, model: Model) -> bool:
    """Whether the certificate names only tokens and heads that the model has, each head once."""
    phrases = [[*probe.context, probe.answer] for probe in certificate.probes]
    fits = [len(set(map(len, phrases))) == 1, max(map(max, phrases)) < len(model.embedding)]
    fits.append(len(phrases) * len(model.embedding) <= max(2**26, 4 * len(model.embedding)))
    for record in certificate.followers:
        fits.append(max([record.token, *(token for token, _ in record.seen)]) < len(model.embedding))
    for claims in (certificate.retrieval_heads, certificate.directed_heads):
        fits += [claim.block < len(model.blocks) and claim.index < model.heads for claim in claims]
        fits.append(len({(claim.block, claim.index) for claim in claims}) == len(claims))
    return all(fits)


def _subject(container: Container, certificate: Certificate, source: PathLike) -> Subject:
    model = decode(container, source)
    if not _fits(certificate, model):
        raise TruError(f"cannot use {source}: its certificate names tokens or heads that the model lacks")
    return Subject(container, certificate, Forward(model))


def _running(predicate: str, check: Callable[[], Check]) -> Check:
    """A model whose scores are not finite fails each predicate that has to run it."""
    try:
        return check()
    except TruError as error:
        return Check(predicate, None, None, "fails", str(error))


def _recomputed(subject: Subject, derived: bool) -> Iterator[Check]:
    forward = subject.forward
    yield structure.finite(subject)
    yield behaviour.headroom(subject, forward)
    yield from structure.retrieval(subject)
    yield from structure.spine_and_gain(subject)
    yield structure.directedness(subject)
    yield _running("false confidence", partial(behaviour.confidence, subject))
    yield _running("probes", partial(behaviour.probes, subject, forward, derived))


def examine(
    container: Container,
    source: PathLike,
    further: Sequence[Callable[[Subject], list[Check]]] = (),
    built: Subject | None = None,
) -> tuple[Report, Subject | None]:
    """The report on a file, and its model unless it is too damaged to load. `further` adds rows.

    If the file has the digests of `built`, that model stands for it, and is not decoded again.
    """
    certificate = stored_certificate(container, source)
    subject = None
    with np.errstate(all="ignore"):  # damaged weights overflow, and the rows say so
        checks = list(integrity(container, certificate))
        derived = any(check.verdict == "derived" for check in checks)
        try:
            is_same = built and built.certificate == certificate and all(c.verdict == "holds" for c in checks)
            subject = built if is_same else _subject(container, certificate, source)
        except TruError as error:
            if all(check.verdict != "fails" for check in checks):
                raise
            checks.append(Check("loading", None, None, "fails", str(error)))
        if subject:
            checks += _recomputed(subject, derived)
    if subject and not any(check.verdict == "fails" and check.predicate == "finite" for check in checks):
        checks += [check for rows in further for check in rows(subject)]
    holds = all(check.verdict != "fails" for check in checks)
    return Report(holds, derived, certificate.origin, (*checks, *recorded(certificate))), subject


def certify(
    model: PathLike,
    *,
    data: Any = None,
    runtime: bool = False,
    columns: str | None = None,
    encoding: str | None = None,
    text_field: str | None = None,
) -> Report:
    """Check the GGUF file `model` against its certificate. The options are those of `tru certify`.

    A predicate that fails shows in the report. A file that cannot be examined raises TruError.
    """
    further: list[Callable[[Subject], list[Check]]] = []
    if runtime:
        from tru_py.certification.agreement import agreement

        further.append(partial(agreement, path=model))
    if data is not None:
        from tru_py.certification.rescoring import rescored

        reading = Reading(columns=columns, encoding=encoding, text_field=text_field)
        further.append(partial(rescored, data=data, reading=reading))
    return examine(read_container(model), model, further)[0]
