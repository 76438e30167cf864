"""Tables from networkx graphs, sparse matrices, and the files of both."""

import io
import re
import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from scipy.sparse import coo_array

from tru_py.core.errors import TruError
from tru_py.reading.frames import frame_table, text_column
from tru_py.reading.sources import Source
from tru_py.reading.table import Table


def graph_table(
    graph: Any, name: str = "the graph", kind: str = "a graph", labels: Mapping[Any, str] | None = None
) -> Table:
    """The edges' attributes become columns."""
    labels = labels or {node: str(node) for node in graph}
    if len(set(labels.values())) < len(labels) or not all(labels.values()):
        raise TruError(f"{name} has nodes whose names are empty or the same as text, as 7 and '7' are")
    edges = [{**data, "source": labels[s], "target": labels[t]} for s, t, data in graph.edges(data=True)]
    keys = dict.fromkeys(("source", "target", *(key for edge in edges for key in edge)))
    table = frame_table({str(key): text_column(edge.get(key) for edge in edges) for key in keys}, name, kind)
    return replace(table, format="links", undirected=not graph.is_directed(), nodes=list(labels.values()))


def matrix_table(
    matrix: Any, name: str = "the matrix", kind: str = "a sparse matrix", first: int = 0
) -> Table:
    """Nodes count from `first`. With entries outside the square, rows are users and columns are items."""
    if matrix.ndim != 2:
        raise TruError(f"a matrix of links must have two dimensions, not the shape {matrix.shape}")
    cells, side = coo_array(matrix, dtype=float), min(matrix.shape)
    table = frame_table(
        {"source": cells.row + first, "target": cells.col + first, "weight": cells.data}, name, kind
    )
    if max(cells.row.max(initial=0), cells.col.max(initial=0)) >= side:
        return replace(table, format="histories")
    return replace(table, format="links", nodes=[str(first + node) for node in range(side)])


def _pajek(text: str) -> Any:
    """networkx reads one section of links, and would take any later one for more of the same."""
    import networkx

    top, *sections = re.split(r"(?im)^(?=\*(?:arcs|edges|matrix))", re.sub(r"(?m)^(%.*|\s*)\n", "", text))
    if any(re.match(r"(?i)\*\w+list", section) for section in sections):
        raise ValueError("write *Arcs or *Edges in place of a list")
    top = top if re.search(r"(?m)^\s*\d", top) else "*Vertices 0"
    parts = [networkx.parse_pajek(f"{top.strip()}\n{section}").to_directed() for section in sections]
    graph = networkx.MultiDiGraph()
    for part in parts:
        graph.update(part.edges(data=True), part.nodes)
    return graph


def _labels(graph: Any) -> dict[Any, str] | None:
    """Gephi and igraph number their nodes, and keep the names that people know in an attribute."""
    for key in ("label", "name"):
        labels = {node: str(label) for node, label in graph.nodes(data=key) if label not in (None, "")}
        if len(set(labels.values())) == len(graph):
            return labels
    return None


def graph_file_table(source: Source, kind: str, mark: str | None) -> Table:
    """`mark` separates the cells of an edge list."""
    import networkx
    from scipy.io import mmread

    def edge_list(text: str) -> Any:
        lines = re.sub(r"(?m)^#( .*)?$|[ \t]+$", "", text).split("\n")
        return networkx.parse_edgelist(lines, None, mark, networkx.MultiDiGraph)

    text = "".join(source.chunks()).lstrip()
    parsers = {
        "GraphML": networkx.parse_graphml,
        "GEXF": lambda text: networkx.read_gexf(io.StringIO(text)),
        "GML": lambda text: networkx.parse_gml(text, label=None),
        "Pajek": _pajek,
        "Matrix Market": lambda text: mmread(io.BytesIO(f"%%{text.lstrip('%')}\n".encode())),
    }
    try:
        with warnings.catch_warnings(action="ignore"):
            graph = parsers.get(kind, edge_list)(text)
    except MemoryError:
        raise
    except Exception as error:  # these parsers let errors of any type through
        raise TruError(f"{source.name} is not valid {kind}: {error or 'it ends early'}") from error
    if kind == "Matrix Market":
        return matrix_table(graph, source.name, kind, first=1)
    return graph_table(graph, source.name, kind, _labels(graph))
