"""`--data`: scoring a certified model on the user's data."""

from dataclasses import replace
from typing import Any

from tru_py.certification.build import tool
from tru_py.certification.certificate import Certificate
from tru_py.certification.report import Check, at_most, score_row
from tru_py.certification.structure import Subject
from tru_py.core.errors import TruError
from tru_py.core.kinds import KINDS
from tru_py.core.options import Options
from tru_py.core.threads import serial_blas
from tru_py.reading.inputs import listed, read_input
from tru_py.reading.request import Reading

REPEAT_BOUND = 0.01  # AUC and MRR lie in [0, 1]; another CPU may reorder near ties


def _options(certificate: Certificate) -> Options:
    recipe, size, attention, precision = map(
        certificate.options.get, ("recipe", "size", "attention", "precision")
    )
    if not isinstance(size, int | None):
        raise TruError("the certificate's size is not a number")
    return Options(str(recipe), size, str(attention), str(precision))


def _held_back_again(certificate: Certificate, links: Any) -> list[Check]:
    """The file has seen all of its input, so only a new model of the rest can repeat the held-back scores."""
    options = _options(certificate)
    with serial_blas():
        found = {
            score.measure: score.value
            for score in KINDS["links"].recipes[options.recipe](links, options).scores
        }
    return [
        at_most(
            f"held-back {score.measure}",
            abs(found.get(score.measure, float("inf")) - score.value),
            REPEAT_BOUND,
            f"measured again {found.get(score.measure, 0):.4g}, recorded {score.value:.4g}",
        )
        for score in certificate.scores
    ]


def rescored(subject: Subject, data: Any, reading: Reading) -> list[Check]:
    model, certificate = subject.model, subject.certificate
    if certificate.input.format in ("text", "walks"):  # a graph may be given links or walks
        reading = replace(reading, format=certificate.input.format)
    read = read_input(listed(data), reading, vocabulary=model.vocabulary)
    own = read.digest == certificate.input.digest
    scores = KINDS[read.format].rescore(model, read.data)
    label = ", which is the model's own input" if own else ""
    checks = [score_row(replace(score, data=score.data + label), "measured") for score in scores]
    if own and read.format == "links" and certificate.origin == "compiled" and certificate.tool == tool():
        checks += _held_back_again(certificate, read.data)
    return checks
