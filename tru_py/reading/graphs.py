"""Tables from networkx graphs, their GraphML and GEXF files, and SciPy matrices."""

import io
import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any
from xml.etree.ElementTree import ParseError

import polars as pl
from scipy.sparse import coo_array

from tru_py.core.errors import TruError
from tru_py.reading.sources import Source
from tru_py.reading.table import Table


def graph_table(graph: Any, name: str = "the graph", labels: Mapping[Any, str] | None = None) -> Table:
    """An undirected edge is a link each way. The edges' attributes become columns."""
    labels = labels or {node: str(node) for node in graph}
    if len(set(labels.values())) < len(labels) or not all(labels.values()):
        raise TruError(f"{name} has nodes whose names are empty or the same as text, as 7 and '7' are")
    edges = list(graph.edges(data=True))
    if not graph.is_directed():
        edges = [link for s, t, data in edges for link in [(s, t, data), (t, s, data)][: 1 + (s != t)]]
    keys = list(dict.fromkeys(key for _, _, data in edges for key in data))
    columns: list[list[str | None]] = [[labels[edge[end]] for edge in edges] for end in (0, 1)]
    columns += [
        [None if (value := data.get(key)) is None else str(value) for _, _, data in edges] for key in keys
    ]
    return Table(
        name,
        [pl.Series(column, dtype=pl.String) for column in columns],
        ["source", "target", *map(str, keys)],
        notes=[
            "a directed graph" if graph.is_directed() else "an undirected graph, each edge a link both ways"
        ],
        nodes=list(labels.values()),
    )


def _labels(graph: Any) -> dict[Any, str] | None:
    """Gephi and igraph number their nodes, and keep the names that people know in an attribute."""
    for key in ("label", "name"):
        labels = {node: str(label) for node, label in graph.nodes(data=key) if label not in (None, "")}
        if len(set(labels.values())) == len(graph):
            return labels
    return None


def graph_file_table(source: Source, kind: str, encoding: str | None) -> Table:
    """`kind` is "graphml" or "gexf"."""
    import networkx

    reader = networkx.read_graphml if kind == "graphml" else networkx.read_gexf
    text = source.text(encoding)
    try:
        with warnings.catch_warnings(action="ignore"):
            graph = reader(io.StringIO(text.lstrip()))  # type: ignore[operator]
    except ParseError as error:
        raise TruError(f"{source.name}, line {error.position[0]}: not valid XML") from error
    except (
        networkx.NetworkXError,
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        RecursionError,
    ) as error:
        raise TruError(f"{source.name} is not a graph in {kind.upper()} form: {error}") from error
    table = graph_table(graph, source.name, _labels(graph))
    return replace(table, notes=[f"{source.encoding}, {kind.upper()}, {table.notes[0]}"])


def matrix_table(matrix: Any) -> Table:
    """Entry (s, t) is the weight of the link from the node named s to the node named t."""
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise TruError(f"a matrix of links must be square, not of shape {matrix.shape}")
    cells = coo_array(matrix, dtype=float)
    columns = [pl.Series(values) for values in (cells.row, cells.col, cells.data)]
    nodes = list(map(str, range(matrix.shape[0])))
    return Table(
        "the matrix", columns, ["source", "target", "weight"], notes=["a sparse matrix"], nodes=nodes
    )
