"""The outcome of certifying a file: one row a predicate."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from tru_py.certification.certificate import Certificate, RecordedScore
from tru_py.core.compiled import Score

Verdict = Literal["holds", "fails", "derived", "not applicable", "measured", "recorded"]


@dataclass(frozen=True)
class Check:
    predicate: str
    value: float | str | None
    bound: str | None
    verdict: Verdict
    note: str = ""

    def cells(self) -> list[str]:
        """The row as text."""
        return [self.predicate, brief(self.value), brief(self.bound), self.verdict, self.note]


HEADER = ("predicate", "value", "bound", "verdict", "note")


@dataclass(frozen=True)
class Report:
    """`derived` marks a copy whose tensors were stored anew in other types, as llama-quantize does."""

    holds: bool
    derived: bool
    origin: str
    checks: tuple[Check, ...]

    def failed(self) -> list[str]:
        return [check.predicate for check in self.checks if check.verdict == "fails"]

    def conclusion(self) -> str:
        if not self.holds:
            return f"The certificate fails: {', '.join(self.failed())}."
        if self.derived:
            return f"The certificate holds for a derived copy of a {self.origin} model."
        return f"The certificate holds for this {self.origin} model."


def brief(value: Any) -> str:
    if isinstance(value, list):
        if len(value) > 4:
            return f"{brief(value[0])} ... {brief(value[-1])} ({len(value)})"
        return ", ".join(map(brief, value))
    if isinstance(value, dict):
        return ", ".join(f"{key} {brief(item)}" for key, item in value.items())
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e3 <= abs(value) < 1e9 else f"{value:.4g}"
    return "-" if value is None else f"{value:,}" if type(value) is int else str(value)


def _bounded(predicate: str, value: float, bound: str, holds: bool, note: str) -> Check:
    shown = float(value) if math.isfinite(value) else "not finite"
    return Check(predicate, shown, bound, "holds" if holds else "fails", note)


def at_most(predicate: str, value: float, bound: float, note: str = "") -> Check:
    return _bounded(predicate, value, f"<= {brief(bound)}", value <= bound, note)  # a NaN fails


def at_least(predicate: str, value: float, bound: float, note: str = "") -> Check:
    return _bounded(predicate, value, f">= {brief(bound)}", value >= bound, note)


def not_applicable(predicate: str, reason: str) -> Check:
    return Check(predicate, None, None, "not applicable", reason)


def score_row(score: Score | RecordedScore, verdict: Verdict) -> Check:
    beside = f"beside {brief(dict(score.baselines))}; " if score.baselines else ""
    interval = f"{brief(score.interval[0])} to {brief(score.interval[1])} at 95%; " if score.interval else ""
    return Check(score.measure, score.value, None, verdict, f"{interval}{beside}on {score.data}")


def recorded(certificate: Certificate) -> Iterator[Check]:
    """What only the input could confirm."""
    source = certificate.input
    yield Check("input", source.digest[:12], None, "recorded", f"{source.format}: {brief(source.counts)}")
    if certificate.options:
        yield Check("options", None, None, "recorded", brief(certificate.options))
    if certificate.training is not None:
        start = certificate.start
        origin = (
            f"from a {start.origin} model of input {start.input.digest[:12]}" if start else "from scratch"
        )
        yield Check("training", None, None, "recorded", f"{origin}; {brief(certificate.training)}")
    for name, figures in certificate.passes.items():
        yield Check(f"pass {name}", None, None, "recorded", brief(figures))
    yield from (score_row(score, "recorded") for score in certificate.scores)
    if certificate.rebuilt_on_everything:
        yield Check(
            "rebuilt", None, None, "recorded", "after scoring, this file was built on the whole input"
        )
