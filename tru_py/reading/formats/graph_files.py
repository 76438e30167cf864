"""Tables from the files of graph programs. networkx drops or invents links in GraphML, GEXF and Pajek."""

import io
import re
from typing import Any
from xml.etree import ElementTree

from tru_py.core.errors import TruError
from tru_py.reading.formats.graphs import Edge, Nodes, edge_table, graph_table, matrix_table
from tru_py.reading.formats.table import Record, Table
from tru_py.reading.sources.source import Source

_MAX_VERTICES = 50_000_000  # that a Pajek file may declare


def _xml(text: str) -> tuple[Nodes, list[Edge]]:
    """GraphML and GEXF, with the graphs that are nested in nodes."""
    root = ElementTree.fromstring(text)
    if (
        len(root.findall("{*}graph")) != 1
        or root.findall(".//{*}hyperedge")
        or root.findall(".//{*}edge//{*}spell")
    ):
        raise NotImplementedError("several graphs, hyperedges or edges with spells")
    keys = {"node": dict[Any, Any](), "edge": dict[Any, Any]()}  # the attributes that each may have, by id
    for kind, own in keys.items():
        own |= {
            key.get("id"): key for key in root.findall("{*}key") if key.get("for", "all") in (kind, "all")
        }
        own |= {key.get("id"): key for key in root.findall(f".//{{*}}attributes[@class='{kind}']/*")}

    def values(element: Any, kind: str) -> Record:
        given = {data.get("key"): data.text for data in element.findall("{*}data")}
        given |= {value.get("for"): value.get("value") for value in element.findall("{*}attvalues/*")}
        named = {
            key.get("attr.name") or key.get("title") or id_: given.get(id_, key.findtext("{*}default"))
            for id_, key in keys[kind].items()
        }
        named["label"] = element.findtext("{*}data//{*}NodeLabel", named.get("label"))  # yEd's
        return {name: value for name, value in (named | element.attrib).items() if value is not None}

    edges: list[Edge] = []
    for graph in root.findall(".//{*}graph"):
        usual = graph.get("edgedefault") or graph.get("defaultedgetype", "undirected")
        for edge in (*graph.findall("{*}edge"), *graph.findall("{*}edges/{*}edge")):
            kind = {"true": "directed", "false": "undirected"}.get(
                edge.get("directed", ""), edge.get("type", usual)
            )
            own = values(edge, "edge") | {"type": kind.replace("mutual", "undirected")}
            edges.append((edge.attrib["source"], edge.attrib["target"], own))
    return {node.attrib["id"]: values(node, "node") for node in root.findall(".//{*}node")}, edges


def _pajek(text: str) -> tuple[Nodes, list[Edge]]:
    """A project's partitions and vectors follow its network, and hold no links."""
    nodes, edges, section, row = dict[int, Record](), list[Edge](), "", 0
    for number, line in enumerate(
        re.split(r"(?im)^\*(?:partition|vector|cluster|permutation)", text)[0].split("\n"), 1
    ):
        cells = [quoted or bare for quoted, bare in re.findall(r'"([^"]*)"|(\S+)', line)]
        kind = {"type": "undirected" if section.startswith("*edges") else "directed"}
        try:
            if not cells or line.startswith("%"):
                continue
            if line.startswith("*"):
                section, row = cells[0].lower(), 0
                if section == "*vertices" and (nodes or int(cells[1]) > _MAX_VERTICES):
                    raise NotImplementedError(f"several networks, or more than {_MAX_VERTICES:,} vertices")
                if section == "*vertices":
                    nodes, first_mode = {1 + n: {} for n in range(int(cells[1]))}, int([*cells, 0][2])
            elif section == "*vertices":
                nodes[int(cells[0])] = {"label": "".join(cells[1:2])}
            elif section == "*matrix":
                row += 1
                edges += [(row, to, {"weight": w}) for to, w in enumerate(cells, 1 + first_mode) if float(w)]
            elif section.endswith("list"):
                edges += [(int(cells[0]), int(to), kind) for to in cells[1:]]
            else:
                weight = {"weight": cells[2]} if cells[2:] and not cells[2][:1].isalpha() else {}
                edges.append((int(cells[0]), int(cells[1]), kind | weight))
        except (ValueError, IndexError) as error:
            raise ValueError(f"line {number} does not fit its section") from error
    return nodes, edges


def _parsed(text: str, name: str, kind: str, mark: str | None) -> Table:
    if kind in ("GraphML", "GEXF", "Pajek"):
        return edge_table(*(_pajek(text) if kind == "Pajek" else _xml(text.lstrip())), name, kind)
    if kind == "Matrix Market":
        from scipy.io import mmread

        return matrix_table(
            mmread(io.BytesIO(f"%%{text.lstrip().lstrip('%')}\n".encode())), name, kind, first=1
        )
    import networkx

    if kind == "GML":  # networkx would read 1e-05 as 1, and refuse an edge that comes twice
        text = re.sub(
            r'("[^"]*")|(\s[-+]?\d+)(?=[eE][-+]?\d)', lambda found: found[1] or f"{found[2]}.0", text
        )
        text = re.sub(
            r"(?m)^\s*graph\s*\[", "graph [ multigraph 1 ", re.sub(r"\bmultigraph [01]", "", text), count=1
        )
        return graph_table(networkx.parse_gml(text, label=None), name, kind, labelled=True)
    lines = re.sub(r"(?m)^#( .*)?$|[ \t]+$", "", text).split("\n")
    return graph_table(networkx.parse_edgelist(lines, None, mark, networkx.MultiDiGraph), name, kind)


def graph_file_table(source: Source, kind: str, mark: str | None) -> Table:
    """`mark` separates the cells of an edge list."""
    try:
        return _parsed("".join(source.chunks()), source.name, kind, mark)
    except (MemoryError, TruError):
        raise
    except NotImplementedError as error:
        raise TruError(f"{source.name} holds {error}, which tru does not read") from error
    except Exception as error:  # the parsers let errors of any type through
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error) or "it ends early"
        raise TruError(f"{source.name} is not valid {kind}: {cause}") from error
