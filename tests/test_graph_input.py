"""Graphs as their tools save them, and tables that read in two ways."""

import json
import re
import shlex

import networkx as nx
import pandas as pd
import pytest
from graphs import read, triples
from prose import saved
from scipy.io import mmwrite

from tru_py.core.errors import TruError
from tru_py.reading.inputs import read_input
from tru_py.reading.request import Reading

ARCS = [("1", "2", 4.0), ("1", "3", 1.5), ("3", "2", 200.0), ("4", "4", 1.0)]
EDGES = sorted({link for s, t, w in ARCS for link in [(s, t, w), (t, s, w)]})


def lines(form, rows=ARCS):
    return "".join(form.format(*row) + "\n" for row in rows)


def graph_of(kind):
    graph = kind()
    graph.add_edges_from((s, t, {"weight": w, "kind": "main road"}) for s, t, w in ARCS)
    return graph


def write_matrix(graph, path):
    with path.open("wb") as file:
        mmwrite(
            file, nx.to_scipy_sparse_array(graph), symmetry="general" if graph.is_directed() else "symmetric"
        )


WRITERS = {
    "a.graphml": nx.write_graphml,
    "a.gexf": nx.write_gexf,
    "a.gml": nx.write_gml,
    "a.net": nx.write_pajek,
    "a.mtx": write_matrix,
    "a.json": lambda graph, path: path.write_text(json.dumps(nx.node_link_data(graph), indent=1)),
    "matrix.csv": lambda graph, path: nx.to_pandas_adjacency(graph).to_csv(path),
}


@pytest.mark.filterwarnings("ignore:Edge attribute")
@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize(("kind", "links"), [(nx.DiGraph, ARCS), (nx.Graph, EDGES)])
def test_graph_files_give_their_links(name, kind, links, tmp_path):
    WRITERS[name](graph_of(kind), tmp_path / name)
    assert triples(read(tmp_path / name)) == links


@pytest.mark.parametrize("delimiter", " ,\t")
def test_an_edge_list_of_networkx_keeps_its_weights(delimiter, tmp_path):
    nx.write_edgelist(graph_of(nx.DiGraph), tmp_path / "a.txt", delimiter=delimiter)
    assert triples(read(tmp_path / "a.txt")) == ARCS


def test_pandas_frames_keep_the_names_in_their_index():
    assert triples(read(nx.to_pandas_adjacency(graph_of(nx.DiGraph)))) == ARCS
    frame = pd.DataFrame(ARCS, columns=["source", "target", "weight"])
    assert triples(read(frame.groupby(["source", "target"]).sum())) == ARCS


@pytest.mark.parametrize(
    ("name", "content", "links"),
    [
        ("a.csv", "Source,Target,Type,Id,Label,Weight\n" + lines("{0},{1},Undirected,0,,{2}"), EDGES),
        ("a.csv", "Source;Target;Type;Weight\n" + lines("{0};{1};Directed;{2:g}").replace(".", ","), ARCS),
        ("a.csv", "source,target,type\na,b,directed\nb,c,undirected\n", ["ab", "bc", "cb"]),
        ("out.a", "% sym posweighted\n% 4 4 4\n" + lines("{} {} {} "), EDGES),
        ("out.a", "% asym posweighted\n" + lines("{} {}\t{}"), ARCS),
        ("a.txt", "# Undirected graph: a.txt\n# FromNodeId\tToNodeId\n1\t2\n", ["12", "21"]),
        ("a.txt", "source\ttarget\na\tb\nb\tc\n", ["ab", "bc"]),
        ("a.txt", "From To\na b\nb c\n", ["ab", "bc"]),
        ("a.csv", ";a;b;c\na;0;1;\nb;0;0;1\nc;;;\n", ["ab", "bc"]),
        ("a.csv", ";a;b;\na;0;1;\nb;1;0;\n", ["ab", "ba"]),
        ("a.csv", ",Pupil,Club\n0,a,x\n1,b,x\n", ["ax", "bx"]),
        (
            "a.mtx",
            "%%MatrixMarket matrix coordinate pattern general\n% a note\n3 5 2\n1 2\n3 1\n",
            ["12", "31"],
        ),
        (
            "a.net",
            '% a note\n*Vertices 3\n1 "a"\n2 "b"\n3 "c"\n*Arcs\n1 2\n*Edges\n2 3\n',
            ["ab", "bc", "cb"],
        ),
        ("a.net", "*Vertices 2\n*Arcs\n*Edges\n1 2\n", ["12", "21"]),
    ],
    ids=range(14),
)
def test_what_a_file_declares_is_obeyed(name, content, links, tmp_path):
    assert triples(read(saved(tmp_path / name, content))) == [(*link, 1)[:3] for link in links]


@pytest.mark.parametrize(
    ("content", "readings"),
    [
        (
            "a\tknows\tb\nb\tmeets\tc\nc\tknows\ta\n",
            [[("a", "knows"), ("b", "meets"), ("c", "knows")], ["ab", "bc", "ca"]],
        ),
        ("nr,p,q\n1,7,8\n2,8,9\n3,9,7\n4,7,9\n", [["78", "79", "89", "97"], ["17", "28", "39", "47"]]),
        ("source,target,label\na,b,0\nb,c,1\n", [["bc"], ["ab", "bc"]]),
        ("from,to,is_link\na,b,TRUE\nb,c,FALSE\n", [["ab"], ["ab", "bc"]]),
        ("Z,Y-ID\na,b\nb,c\n", [[("Z", "Y-ID"), "ab", "bc"], ["ab", "bc"]]),
    ],
    ids=["triples", "row numbers", "labels", "flags", "header or link"],
)
def test_each_option_of_a_refusal_gives_its_reading(content, readings, tmp_path):
    with pytest.raises(TruError) as refusal:
        read(path := saved(tmp_path / "a.csv", content))
    options = [shlex.split(option)[0] for option in re.findall(r"--columns (\S+)", str(refusal.value))]
    found = [[link[:2] for link in triples(read(path, columns=option))] for option in options]
    assert found == [list(map(tuple, links)) for links in readings]


def test_numbered_things_of_unknown_kinds_are_not_merged_in_silence(tmp_path):
    path = saved(tmp_path / "a.csv", "patient_id,drug_id\n" + lines("{},{}", ["12", "21", "13", "23", "33"]))
    with pytest.raises(TruError, match=r"--columns source,target .* --format histories"):
        read(path)
    assert read(path, format="histories").counts == {"users": 3, "items": 3, "rows": 5}


def test_text_that_begins_like_a_header_is_text(tmp_path):
    assert (
        read(saved(tmp_path / "a.txt", "From here to there\nwe walked all day\nand then we slept\n")).format
        == "text"
    )


def in_order(folder, *times, **options):
    """The links are named a, b, c, ... as they come, in one file for each list of times."""
    names = iter("abcdef")
    contents = [
        "from,to,time\n" + lines('{},z,"{}"', [(next(names), time) for time in part]) for part in times
    ]
    paths = [saved(folder / f"{number}.csv", content) for number, content in enumerate(contents)]
    return "".join(source for source, _, _ in triples(read_input(paths, Reading(**options))))


@pytest.mark.parametrize(
    ("times", "spelling", "order"),
    [
        ([["01.02.2024", "02.01.2024"]], None, "ba"),
        ([["01.02.2024", "02.01.2024"]], "mdy", "ab"),
        ([["01.31.2024", "02.01.2023"]], None, "ba"),
        ([["2024-01-02 12:10 PM", "2024-01-02 12:20 AM", "2024-01-02 1:00 pm"]], None, "bac"),
        ([["Tue Jan 02 2024 10:00:00 GMT+0200", "Tue Jan 02 2024 09:00:00 GMT+0000"]], None, "ab"),
        ([["2024-01-02T10:00:00.000002Z", "2024-01-02T10:00:00.000001Z"]], None, "ba"),
        ([["2024年2月1日", "2024年1月2日"]], None, "ba"),
        ([["2020-01-01", "2024-01-01"], [1_650_000_000, 1_500_000_000]], None, "dacb"),
        ([[1_600_000_000_000], [1_650_000_000, 1_500_000_000]], None, "cab"),
        ([["01/20/2024"], ["02/01/2024"], ["01/03/2024"]], "mdy", "cab"),
    ],
    ids=range(10),
)
def test_times_give_the_true_order(times, spelling, order, tmp_path):
    assert in_order(tmp_path, *times, columns=spelling and f"source,target,time:{spelling}") == order


@pytest.mark.parametrize(
    ("times", "message"),
    [
        ([["2020-01-01"], [5, 6]], "0.csv has dates, but the times of .*1.csv"),
        ([["01/20/2024"], ["02/01/2024"]], "1.csv, line 2: .* the day or the month first"),
        ([["13/01/2024", "14/01/2024", "01/15/2024"]], "line 4: cannot read the time"),
        ([["2024-01-01 10:00", "2024-01-01 10:00 CST"]], "line 3: cannot read the time"),
    ],
    ids=range(4),
)
def test_times_without_a_sure_order_are_refused(times, message, tmp_path):
    with pytest.raises(TruError, match=message):
        in_order(tmp_path, *times)


def graphml(body, keys="", usual="directed"):
    nodes = "".join(f'<node id="{name}"/>' for name in "abc")
    top = '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">'
    return f'{top}{keys}<graph edgedefault="{usual}">{nodes}{body}</graph></graphml>'


def gexf(edges):
    nodes = "".join(f'<node id="{at}" label="{name}"/>' for at, name in enumerate("abc"))
    return f'<gexf xmlns="http://gexf.net/1.3"><graph><nodes>{nodes}</nodes><edges>{edges}</edges></graph></gexf>'


AB = '<edge source="a" target="b"/>'
WEIGHT = '<key id="w" for="edge" attr.name="weight"><default>5</default></key>'
GML = 'Creator "x"\n\ngraph\n[ directed 1 node [ id 0 label "a 1e5" ] node [ id 1 label "b" ] {} ]'


@pytest.mark.parametrize(
    ("content", "links"),
    [
        (
            graphml(AB + '<edge source="a" target="c"><data key="w">2</data></edge>', WEIGHT),
            [("a", "b", 5), ("a", "c", 2)],
        ),
        (
            graphml(AB + '<edge source="b" target="c" directed="true"/>', usual="undirected"),
            ["ab", "ba", "bc"],
        ),
        (
            graphml(
                AB + '<node id="g"><graph edgedefault="directed"><edge source="b" target="c"/></graph></node>'
            ),
            ["ab", "bc"],
        ),
        (
            gexf(
                '<edge source="0" target="1" type="directed" timestamp="9"/>'
                '<edge source="1" target="2" timestamp="1"/>'
            ),
            ["bc", "cb", "ab"],
        ),
        (GML.format("edge [ source 0 target 1 weight 1e-05 ] " * 2), [("a 1e5", "b", 1e-5)] * 2),
        ('*Vertices 3\n1 "a"\n*Arcs\n1 2\n\n*Partition p\n*Vertices 3\n1\n1\n2\n', ["a2"]),
        ('*Vertices 3\n1 "a"\n2 "b"\n3 "a"\n*Arcs\n1 2\n2 3 c Red\n', ["12", "23"]),
        ("*Vertices 3 1\n*Matrix\n0 0.5\n", [("1", "3", 0.5)]),
        ("*Vertices 3\n1\n2\n3\n*Arcslist\n1 2 3\n", ["12", "13"]),
        (
            '{"nodes": [{"name": "a"}, {"name": "b"}], "links": [{"source": 1, "target": 0, "value": 8}]}',
            [("b", "a", 8)],
        ),
        (
            '{"nodes": [{"id": 1, "label": "a"}, {"id": 0, "label": "b"}],'
            '"edges": [{"source": 1, "target": 0}]}',
            ["ab"],
        ),
        ("3 4\n1 2\n2 3\n3 1\n1 3\n", ["12", "13", "23", "31"]),
    ],
    ids=range(12),
)
def test_no_construct_of_a_graph_file_is_dropped(content, links, tmp_path):
    assert triples(read(saved(tmp_path / "graph", content))) == [(*link, 1)[:3] for link in links]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (graphml(AB + "</graph><graph>"), "holds several graphs"),
        (graphml("<hyperedge/>"), "hyperedges"),
        ("*Vertices 2\n*Arcs\n1 2\n*Vertices 2\n*Arcs\n2 1\n", "several networks"),
        ("*Vertices 2\n*Arcs\n1 2\n2\n", "not valid Pajek: line 4"),
        ("4 3\n1 2\n2 3\n3 4\n", "line 1: this may be the number of nodes and of links"),
    ],
    ids=range(5),
)
def test_what_is_not_read_is_refused_by_name(content, message, tmp_path):
    with pytest.raises(TruError, match=message):
        read(saved(tmp_path / "graph", content))


def test_markdown_notes_are_the_graph_of_their_links(tmp_path):
    for name, content in {
        "Tea.md": "[[coffee|Joe]], [[Cake#Top]], [[Later]], [m](food/Hot%20milk.md#x), ![[a.png]], [w](https://a.org/b.md)",
        "Coffee.md": "`[[Tea]]`\n\n```\n[[Tea]]\n```\n[[#Top]] and [[food/Index]]",
        "food/Hot milk.md": "[back][1] [[Index]]\n\n[1]: ../Tea.md",
        "food/Cake.md": "",
        "food/Index.md": "",
        "Index.md": "",
        "a.png": b"\0",
    }.items():
        saved(tmp_path / name, content)
    found = read(tmp_path, format="links")
    assert [f"{source} > {target}" for source, target, _ in triples(found)] == [
        "Coffee > food/Index",
        "Hot milk > Tea",
        "Hot milk > food/Index",
        *(f"Tea > {note}" for note in ("Cake", "Coffee", "Hot milk", "Later")),
    ]
    assert found.counts["nodes"] == 7
