"""The page's figures."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

import numpy as np
import plotly.graph_objects as go
from plotly.colors import qualitative

from tru_py.core.aliases import Array
from tru_py.inspection.explanation import SHOWN_TOKENS, Explanation
from tru_py.inspection.tables import visible

_BLUE = "#2a6fbb"
_LABEL = 24  # characters on an axis or the map


def _texts(tokens: Iterable[str], limit: int = 300) -> list[str]:
    """Plotly reads tags in its labels, and entities as the characters that they stand for."""
    shown = map(visible, tokens)
    return [escape(text if len(text) <= limit else text[: limit - 1] + "…", quote=False) for text in shown]


def _figure(traces: Sequence[Any], height: int, **layout: Any) -> go.Figure:
    margin = {"l": 20, "r": 20, "t": 20, "b": 20}
    return go.Figure(list(traces), {"template": "plotly_white", "height": height, "margin": margin, **layout})


def _token_axis(tokens: Sequence[str], **more: Any) -> dict[str, Any]:
    return {
        "tickvals": list(range(len(tokens))),
        "ticktext": _texts(tokens, _LABEL),
        "showgrid": False,
        **more,
    }


def spectrum_plot(values: Array) -> go.Figure:
    line = go.Scatter(x=np.arange(1, len(values) + 1), y=values, mode="lines+markers", line_color=_BLUE)
    vertical = {"type": "log", "title": "singular value", "exponentformat": "power"}
    return _figure([line], 320, xaxis={"title": "component"}, yaxis=vertical)


def map_plot(points: Array, labels: Sequence[str]) -> go.Figure:
    """Each cell of a coarse grid shows the name of its most prominent token. The rest show on hover."""
    cells = np.floor(points / (np.ptp(points, axis=0) + 1e-12) * (14, 22))
    named = np.sort(np.unique(cells, axis=0, return_index=True)[1])
    named = named[(cells[named].sum(axis=1) % 2 == 0) | (len(named) < 60)]
    marker = {"color": _BLUE, "size": 6, "opacity": 0.4}
    dots = go.Scatter(x=points[:, 0], y=points[:, 1], mode="markers", marker=marker)
    dots.update(hovertext=_texts(labels), hoverinfo="text")
    names = go.Scatter(x=points[named, 0], y=points[named, 1], mode="text", textposition="top center")
    names.update(text=_texts((labels[at] for at in named), _LABEL), hoverinfo="skip", cliponaxis=False)
    axis = {"showticklabels": False, "zeroline": False}
    return _figure([dots, names], 620, showlegend=False, xaxis=axis, yaxis=axis)


def attention_plot(explanation: Explanation) -> go.Figure:
    """A heat map for each head, chosen from a menu."""
    tokens, heads = explanation.tokens[-SHOWN_TOKENS:], explanation.attention
    hover = "%{y} attends to %{x}: %{z}<extra></extra>"
    maps = [
        go.Heatmap(z=head.weights, zmin=0, zmax=1, colorscale="Blues", visible=at == 0, hovertemplate=hover)
        for at, head in enumerate(heads)
    ]
    titles = _texts(f"head {head.block}.{head.index} {head.name}".strip() for head in heads)
    buttons = [
        {"label": title, "method": "restyle", "args": [{"visible": [at == own for at in range(len(heads))]}]}
        for own, title in enumerate(titles)
    ]
    return _figure(
        maps,
        260 + 14 * len(tokens),
        updatemenus=[{"buttons": buttons, "x": 0, "xanchor": "left", "y": 1.02, "yanchor": "bottom"}],
        xaxis=_token_axis(tokens, title="key", zeroline=False),
        yaxis=_token_axis(tokens, title="query", zeroline=False, autorange="reversed"),
    )


def explanation_plot(explanation: Explanation) -> go.Figure:
    """Each candidate's parts as a stack, and a mark at their sum."""
    places, largest = (
        list(range(len(explanation.candidates))),
        max(max(map(abs, p.logits)) for p in explanation.parts),
    )
    bars = [
        go.Bar(x=part.logits, y=places, orientation="h", name=_texts([part.title])[0])
        for part in explanation.parts
        if max(map(abs, part.logits)) > 1e-4 * largest
    ]
    logits = [candidate.logit for candidate in explanation.candidates]
    marker = {"symbol": "diamond", "size": 12, "color": "black", "line": {"color": "white", "width": 1}}
    return _figure(
        [*bars, go.Scatter(x=logits, y=places, mode="markers", marker=marker, name="logit (the sum)")],
        max(120 + 44 * len(places), 60 + 22 * len(bars)),
        barmode="relative",
        colorway=qualitative.D3 + qualitative.Pastel,
        xaxis={"title": "added to the logit", "exponentformat": "power"},
        yaxis=_token_axis([candidate.text for candidate in explanation.candidates], autorange="reversed"),
    )
