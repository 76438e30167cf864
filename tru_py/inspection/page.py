"""An inspection as one HTML page that needs no network."""

from collections.abc import Iterator
from html import escape

import numpy as np
import plotly.graph_objects as go
from plotly.offline import get_plotlyjs

from tru_py.certification.structure import Subject, recorded_spectrum
from tru_py.inspection import plots
from tru_py.inspection.explanation import Explanation
from tru_py.inspection.overview import Inspection
from tru_py.inspection.tables import (
    TextTable,
    anatomy_tables,
    certificate_table,
    evidence_tables,
    explanation_table,
    visible,
)
from tru_py.inspection.token_map import token_map
from tru_py.passes.common.svd import truncated_svd
from tru_py.tokenizing.tokenizer import tokenizer_for

# Plotly's default tools include one that uploads the figure.
_TOOLS = {"displaylogo": False, "modeBarButtons": [["zoom2d", "pan2d", "resetScale2d", "toImage"]]}
_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data: blob:">
<title>tru inspect</title>
<style>
  body { font: 15px/1.45 system-ui, sans-serif; color: #1d2733; background: white; }
  body { max-width: 68rem; margin: 2rem auto; padding: 0 1rem; }
  h2 { margin: 2.2rem 0 0.4rem; font-size: 1.15rem; overflow-wrap: anywhere; }
  p { color: #4c5a6a; margin: 0.3rem 0; }
  .table { overflow-x: auto; }
  table { border-collapse: collapse; width: 100%; font-size: 0.88rem; font-variant-numeric: tabular-nums; }
  th, td { text-align: left; vertical-align: top; padding: 0.25rem 0.6rem; border-bottom: 1px solid #e1e6ec; }
  td:not(:last-child) { white-space: nowrap; }
  th { background: #f3f6f9; }
  .holds { color: #17703a; font-weight: 600; }
  .fails { color: #b3261e; font-weight: 600; }
</style>
"""


def _text(tag: str, text: str, style: str = "") -> str:
    opening = f'{tag} class="{style}"' if style else tag
    return f"<{opening}>{escape(visible(text))}</{tag}>"


def _table(table: TextTable) -> str:
    def cell(column: str, text: str) -> str:
        return _text("td", text, text if column == "verdict" and text in ("holds", "fails") else "")

    rows = ["".join(_text("th", name) for name in table.header)]
    rows += ["".join(map(cell, table.header, row)) for row in table.rows]
    body = "".join(f"<tr>{row}</tr>" for row in rows)
    return f'{_text("h2", table.title)}<div class="table"><table>{body}</table></div>'


def _plot(name: str, figure: go.Figure) -> str:
    height = f"{figure.layout.height}px"
    return figure.to_html(_TOOLS, full_html=False, include_plotlyjs=False, div_id=name, default_height=height)


def _prediction(explanation: Explanation) -> Iterator[str]:
    yield from map(_table, (explanation_table(explanation), *evidence_tables(explanation)))
    yield from (_text("p", f"The model does not know {word}.") for word in explanation.unknown_words)
    yield _plot("explanation", plots.explanation_plot(explanation))
    if explanation.attention:
        yield _text("h2", "Attention") + _text("p", "Each row shows where one token of the prompt looks.")
        yield _plot("attention", plots.attention_plot(explanation))


def _geometry(subject: Subject) -> Iterator[str]:
    model, spectrum = subject.model, recorded_spectrum(subject.certificate)
    origin = "The spine's singular values, as the certificate records them."
    if spectrum is None:
        origin = "The embedding's singular values; the certificate records no spine."
        spectrum = np.trim_zeros(truncated_svd(model.embedding, min(model.width, 128), 2).values)
    yield _text("h2", "Spectrum") + _text("p", origin) + _plot("spectrum", plots.spectrum_plot(spectrum))
    mapped = token_map(model)
    if len(mapped.tokens):
        labels = list(map(tokenizer_for(model.vocabulary).label, mapped.tokens.tolist()))
        yield _text("h2", "Map of the embedding")
        yield _text("p", f"{len(labels):,} prominent tokens on two principal components. Hover for a name.")
        yield _plot("map", plots.map_plot(mapped.points, labels))


def page(found: Inspection, subject: Subject) -> str:
    """Everything that came from the file or the prompt is escaped."""
    report = found.report
    parts = [_HEAD, f"<script>{get_plotlyjs()}</script>", _text("h1", "Inside a tru model")]
    parts.append(_text("p", report.conclusion(), "holds" if report.holds else "fails"))
    if found.explanation:
        parts += _prediction(found.explanation)
    parts += map(_table, anatomy_tables(found))
    if "finite" not in report.failed():
        parts += _geometry(subject)
    return "\n".join([*parts, _table(certificate_table(found)), "</html>\n"])
