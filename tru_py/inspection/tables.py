"""An inspection as tables of text, for the terminal and the page alike."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tru_py.certification.report import HEADER, brief
from tru_py.inspection.explanation import Explanation
from tru_py.inspection.overview import Inspection


@dataclass(frozen=True)
class TextTable:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


def visible(token: str) -> str:
    """A token with its outer spaces marked and its unprintable characters spelled out."""
    marked = re.sub(r"^ +| +$", lambda found: "␣" * len(found[0]), token)
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in marked)


def anatomy_tables(found: Inspection) -> Iterator[TextTable]:
    shape, anatomy = found.shape, found.anatomy
    yield TextTable("Shape", [name.replace("_", " ") for name in shape], [list(map(brief, shape.values()))])
    subspaces = [[name, f"{s.start}-{s.stop - 1}", s.purpose] for name, s in anatomy.subspaces.items()]
    heads = [
        [f"{h.block}.{h.index}", h.name, h.kind, f"{h.reads} → {h.writes}", brief(h.gain), h.purpose]
        for h in anatomy.heads
    ]
    units = [[str(run.block), run.name, brief(run.stop - run.start), run.purpose] for run in anatomy.units]
    tables = (
        TextTable("Subspaces", ("name", "columns", "purpose"), subspaces),
        TextTable("Heads", ("head", "name", "kind", "reads → writes", "gain", "purpose"), heads),
        TextTable("Memories", ("block", "name", "neurons", "purpose"), units),
    )
    yield from (table for table in tables if table.rows)


def certificate_table(found: Inspection) -> TextTable:
    return TextTable("Certificate", HEADER, [check.cells() for check in found.report.checks])


def explanation_table(explanation: Explanation) -> TextTable:
    candidates = explanation.candidates
    tiny = max(abs(candidate.logit) for candidate in candidates) < 0.1  # as ct0's often are

    def cells(logits: Sequence[float]) -> list[str]:
        return [f"{logit:+.2e}" if tiny else f"{round(logit, 3) + 0.0:+.3f}" for logit in logits]

    rows = [
        [part.title, *cells(part.logits)]
        for part in explanation.parts
        if tiny or max(map(abs, part.logits)) >= 5e-4
    ]
    rows.append(["logit (the sum)", *cells([candidate.logit for candidate in candidates])])
    rows += [[f"of which from {visible(part.name)}", *cells(part.logits)] for part in explanation.earlier]
    rows.insert(0, ["probability", *(f"{candidate.probability:.3g}" for candidate in candidates)])
    count, joint = (5, " → ") if any(" " in token.strip() for token in explanation.tokens) else (12, " ")
    ending = ["…"] * (len(explanation.tokens) > count) + list(map(visible, explanation.tokens[-count:]))
    header = ["", *(visible(candidate.text) for candidate in candidates)]
    return TextTable(f"Prediction after: {joint.join(ending)}", header, rows)


def evidence_tables(explanation: Explanation) -> Iterator[TextTable]:
    candidate = explanation.candidates[explanation.explained]
    named = f"{visible(candidate.text)} (rank {candidate.rank:,})"
    shares = [[f"{one.share:+.3f}", one.text] for one in explanation.evidence if one.share is not None]
    facts = [[one.text, " ".join(one.places)] for one in explanation.evidence if one.share is None]
    if shares:
        yield TextTable(f"Exact shares of the logit of {named}", ("share", "from"), shares)
    if facts:
        yield TextTable(
            f"Evidence from the data for {named}", ("fact", "where" * any(at for _, at in facts)), facts
        )
