"""Tables from networkx graphs, sparse matrices, and lists of nodes and edges."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from scipy.sparse import coo_array

from tru_py.core.errors import TruError
from tru_py.reading.formats.frames import frame_table, text_column
from tru_py.reading.formats.table import Record, Table

Nodes = Mapping[Any, Record]  # the attributes of each, by its id
Edge = tuple[Any, Any, Record]  # "type" among the attributes may say "undirected", as in Gephi's tables


def _names(nodes: Nodes, labelled: bool) -> dict[Any, str]:
    """Gephi and igraph number their nodes, and keep the names that people know in an attribute."""
    for key in ("label", "name") * labelled:
        names = {node: str(node if own.get(key) in (None, "") else own[key]) for node, own in nodes.items()}
        if any(key in own for own in nodes.values()) and len(set(names.values())) == len(nodes):
            return names
    return {node: str(node) for node in nodes}


def edge_table(nodes: Nodes, edges: Iterable[Edge], name: str, kind: str, labelled: bool = True) -> Table:
    """The edges' attributes become columns."""
    edges = list(edges)
    names = _names({end: {} for edge in edges for end in edge[:2]} | dict(nodes), labelled)
    if len(set(names.values())) < len(names) or not all(names.values()):
        raise TruError(f"{name} has nodes whose names are empty or the same as text, as 7 and '7' are")
    rows = [{**data, "source": names[source], "target": names[target]} for source, target, data in edges]
    keys = dict.fromkeys(("source", "target", *(key for row in rows for key in row)))
    table = frame_table({str(key): text_column(row.get(key) for row in rows) for key in keys}, name, kind)
    return replace(table, format="links", nodes=list(names.values()))


def graph_table(graph: Any, name: str = "the graph", kind: str = "a graph", labelled: bool = False) -> Table:
    table = edge_table(dict(graph.nodes(data=True)), graph.edges(data=True), name, kind, labelled)
    return replace(table, undirected=not graph.is_directed())


def node_link_table(whole: Record, links: list[Record], name: str) -> Table:
    """In D3's form, a link gives its ends by their places in the list of nodes, or by their names."""
    ends = {str(link.get(end)) for link in links for end in ("source", "target")}
    listed = [node if isinstance(node, dict) else {"name": node} for node in whole["nodes"]]
    by_key = ({str(n.get(key, at)): n for at, n in enumerate(listed)} for key in ("id", "key", "name", ""))
    nodes = max(by_key, key=lambda nodes: len(ends & nodes.keys()))
    edges = [(str(link["source"]), str(link["target"]), link) for link in links]
    return replace(
        edge_table(nodes, edges, name, "node-link JSON"), undirected=whole.get("directed") is False
    )


def matrix_table(
    matrix: Any, name: str = "the matrix", kind: str = "a sparse matrix", first: int = 0
) -> Table:
    """Nodes count from `first`. With entries outside the square, rows are users and columns are items."""
    if matrix.ndim != 2:
        raise TruError(f"a matrix of links must have two dimensions, not the shape {matrix.shape}")
    cells, side = coo_array(matrix, dtype=float), min(matrix.shape)
    columns = {"source": cells.row + first, "target": cells.col + first, "weight": cells.data}
    if max(cells.row.max(initial=0), cells.col.max(initial=0)) >= side:
        return replace(frame_table(columns, name, kind), format="histories")
    return replace(
        frame_table(columns, name, kind), format="links", nodes=[str(first + n) for n in range(side)]
    )
