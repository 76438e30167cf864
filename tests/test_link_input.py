"""Link tables as people save them."""

import gzip
import json
import unicodedata
from datetime import datetime

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
from graphs import read, triples
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array

from tru_py.core.errors import TruError
from tru_py.core.vocabulary import END, FIRST_WORD
from tru_py.reading.inputs import read_input
from tru_py.reading.request import Reading
from tru_py.tokenizing.words import node_names

ROWS = [
    ("Zürich", "New York", 1200.5, datetime(2024, 3, 15, 14, 30)),
    ("007", "7", 2.0, datetime(2023, 12, 1, 9, 5)),
    ("NA", "Zürich", 0.25, datetime(2024, 3, 15, 8, 0)),
    ("7", "NA", 3.0, datetime(2024, 1, 20, 0, 10)),
]
EXPECTED = [row[:3] for row in sorted(ROWS, key=lambda row: row[3])]
HEADER = ("source", "target", "weight", "time")


def table(separator=",", header=HEADER, date="%Y-%m-%d %H:%M", number=str, cell=str):
    rows = [(s, t, number(w), when.strftime(date)) for s, t, w, when in ROWS]
    return "".join(separator.join(map(cell, row)) + "\n" for row in [header] * bool(header) + rows)


def quoted(cell):
    return f'"{cell}"'


def records():
    return [dict(zip(HEADER, (*row[:3], row[3].isoformat()), strict=True)) for row in ROWS]


def saved(tmp_path, content, name="links.csv"):
    path = tmp_path / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


SPELLINGS = {
    "plain": table(),
    "bom and crlf": "\ufeff" + table().replace("\n", "\r\n"),
    "utf-16 with tabs": table("\t").encode("utf-16"),
    "windows-1252": table().encode("cp1252"),
    "decomposed accents": unicodedata.normalize("NFD", table()),
    "gzip": gzip.compress(table().encode()),
    "decimal commas": table(";", number=lambda w: str(w).replace(".", ",")),
    "thousands": table(number=lambda w: f"${w:,.2f}", cell=quoted),
    "continental thousands": table(";", number=lambda w: f"{w:,.2f}".translate(str.maketrans(".,", ",."))),
    "excel's separator line": "sep=|\n" + table("|"),
    "quoted in white space": table(" ", cell=quoted),
    "spaces around cells": table(" , "),
    "header case": table(header=("SOURCE", "Target", "Weight", "Time")),
    "other names": table(header=("From ID", "ToId", "Amount (USD)", "created_at")),
    "unknown names": table(header=("wer", "wem", "wieviel", "wann")),
    "no header": table(header=None),
    "header in a comment": "# A graph\n#" + table("\t"),
    "title": "Links, by date\nExported today,,,\n\n" + table(),
    "empty rows": table().replace("\n", "\n,,,\n\n"),
    "empty columns": "".join(f",{line},,\n" for line in table().splitlines()),
    "joined files": table().replace("\nNA", "\nsource,target,weight,time\nNA"),
    "day first": table(date="%d/%m/%Y %H:%M:%S"),
    "month first": table(date="%m/%d/%y %I:%M %p"),
    "dotted dates": table(date="%d.%m.%Y %H:%M"),
    "month names": table(date="%A, %B %d, %Y %H:%M", cell=quoted),
    "zones": table(date="%Y-%m-%dT%H:%M:%SZ").replace("08:00:00Z", "20:00:00+12:00"),
    "json lines": "\n".join(map(json.dumps, records())),
    "json array": json.dumps(records(), indent=2),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_same_links(tmp_path, spelling):
    found = read(saved(tmp_path, SPELLINGS[spelling]))
    assert triples(found) == EXPECTED
    assert found.digest == read(saved(tmp_path, table())).digest


def test_frames_graphs_and_their_files_give_the_same_links(tmp_path):
    frame, graph = pl.DataFrame(ROWS, HEADER, orient="row"), nx.DiGraph()
    graph.add_edges_from(
        (row["source"], row["target"], {"weight": row["weight"], "date": row["time"]}) for row in records()
    )
    frame.write_parquet(tmp_path / "a.parquet")
    nx.write_graphml(graph, tmp_path / "a.graphml.gz")
    nx.write_gexf(graph, tmp_path / "a.gexf")
    for source in (frame, frame.lazy(), pd.DataFrame(ROWS, columns=HEADER), graph, *tmp_path.iterdir()):
        assert triples(read(source)) == EXPECTED


def test_a_gap_in_a_pandas_frame_is_an_empty_cell():
    frame = pd.DataFrame({"source": [1.0, 2.0], "target": [2, 3], "weight": [np.nan, 2]})
    assert triples(read(frame)) == [("1", "2", 1), ("2", "3", 2)]


def test_a_matrix_and_an_undirected_graph_keep_their_lone_nodes():
    graph = nx.Graph([(0, 1)])
    graph.add_node(2)
    for source in (graph, csr_array(nx.to_numpy_array(graph))):
        assert triples(read(source)) == [("0", "1", 1), ("1", "0", 1)]
        assert read(source).counts == {"nodes": 3, "links": 2}


@pytest.mark.parametrize(
    ("name", "content", "links", "note"),
    [
        ("a.tsv", "http://x/a#b\tNew York\n", [("http://x/a#b", "New York", 1)], "tabs"),
        ("a.csv", "a,b,2\nb,c,\n", [("a", "b", 2), ("b", "c", 1)], "1 empty weight read as 1"),
        ("a.csv", "a,b,1\nb,c,0\nc,a,-1\n", [("a", "b", 1)], "2 links of weight 0 or less"),
        ("a.csv", "a,b,1\nb,c,1e12\n", [("a", "b", 1), ("b", "c", 1e12)], "weight = column 3"),
        ("a.csv", '"a,""b""\nc",5" disk\n', [('a,"b"\nc', '5" disk', 1)], "commas"),
        ("a.csv", "#python,#rust\n#rust,go\n", [("#python", "#rust", 1), ("#rust", "go", 1)], "no header"),
        ("a.csv", "Ann,ann\n", [("Ann", "ann", 1)], "alike but for case"),
        ("a.txt", "#made today\r\n# FromNodeId\tToNodeId\r\n07\t7\r\n", [("07", "7", 1)], "2 comment lines"),
        ("a.txt", "1 2 1600000009\n2  3 1600000001\n", [("2", "3", 1), ("1", "2", 1)], "time = column 3"),
        ("a.txt", "1 2 0,5\n2 3 1,5\n", [("1", "2", 0.5), ("2", "3", 1.5)], "white space"),
        ("a.csv", "1, 2\n2, 1\n", [("1", "2", 1), ("2", "1", 1)], "commas"),
        ("a.csv", "1,2.0\n2,1.0\n", [("1", "2", 1), ("2", "1", 1)], "commas"),
        ("a.csv", "1.0,1.1\n2.0,1.0\n", [("1.0", "1.1", 1), ("2.0", "1.0", 1)], "commas"),
        ("a.csv", "a;b;0,5\nb;c;1,5;\n", [("a", "b", 0.5), ("b", "c", 1.5)], "semicolons"),
        ("a.csv", "from to weight\na b 0,5\n", [("a", "b", 0.5)], "white space"),
        ("a.csv", "a;1,b;2;3\nb;2,c;3\n", [("a;1", "b;2;3", 1), ("b;2", "c;3", 1)], "commas"),
        ("a.tsv", "a, 'b', c\td\n", [("a, 'b', c", "d", 1)], "tabs"),
        ("a.edges", '"New York" "San Jose"\n', [("New York", "San Jose", 1)], "white space"),
        ("a.tsv", "1\t2\t\t1600000001\n2\t3\t4\t1600000000\n", [("2", "3", 4), ("1", "2", 1)], "tabs"),
        ("a.edgelist", "a b {'weight': 3, 'n': 1} \n \n", [("a", "b", 3)], "edge list"),
        ("a.edgelist", "a b {'weight': 3}\nb c {}\n", [("a", "b", 3), ("b", "c", 1)], "edge list"),
        (
            "a.jsonl",
            '{"h":9,"f":7,"t":"007"}\n{"h":2,"f":"x","t":7}',
            [("x", "7", 1), ("7", "007", 1)],
            "time = h",
        ),
        ("a.csv", "from,to,calls\na,b,3\nb,c,1\n", [("a", "b", 3), ("b", "c", 1)], "weight = calls"),
        ("a.csv", ",from,to\n0,a,b\n1,b,c\n", [("a", "b", 1), ("b", "c", 1)], "unused: column 1"),
        ("a.csv", "who,particle_to,particle_from\nme,b,a\n", [("a", "b", 1)], "unused: who"),
    ],
)
def test_awkward_rows(tmp_path, name, content, links, note):
    found = read(saved(tmp_path, content, name))
    assert triples(found) == links
    assert note in "\n".join(found.notes)


def test_an_unknown_header_of_two_words_is_no_link(tmp_path):
    rows = "".join(f"e{index},m{index % 3}\n" for index in range(12))
    assert read(saved(tmp_path, "Employee,Manager\n" + rows)).digest == read(saved(tmp_path, rows)).digest


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "source,target,weight\na,b,1\n\nb,c,nan\n", "line 4: the weight 'nan' is not a finite"),
        ("a.csv", "a,b,inf\nb,c,1\n", "line 1: the weight 'inf' is not a finite"),
        ("a.csv", 'source,target\n"a\nb",c\nd\n', "line 4: the target is missing"),
        ("a.tsv", "\t2\t5\n1\t3\t4\n1\t2\t4\n", "line 1: the source is missing"),
        ("a.csv", "a,b\nb,c,d\nc,a\n", "line 2: more than the table's 2 cells"),
        ("a.csv", "a,b,1\nb,c\nc,a,2,9\n", "line 3: more than the table's 3 cells"),
        ("a.csv", 'a,b\n"b,c\nc,a\n', "line 2: a quoted cell is not closed"),
        ("a.txt", "# edges\n1 2\n2 3\n4\n3 1\n", "line 4: the target is missing"),
        ("a.csv", "from,to,date\na,b,2024-01-02\nb,c,2024-02-30\n", "line 3: cannot read the time"),
        ("a.csv", "from,to,date\na,b,01/02/2024\nb,c,02/01/2024\n", "line 2: .* the day or the month first"),
        ("a.csv", "from;to;weight\na;b;2\nb;c;1.234\n", "line 3: .* decimals or thousands"),
        ("a.csv", "a,b,310\nb,c,25\nc,a,4000\n", "column 3 .* a weight or a time, .* --columns"),
        ("a.jsonl", '{"f":1,"t":2}\n{"f":1,"t":', "line 2: not valid JSON"),
        ("a.csv", "x,from,to\n310,a,b\n25,b,c\n", "--columns time,source,target"),
        ("a.jsonl", '{"f":1}\n{"f":1,"t":2}', "line 1: the target is missing"),
        ("a.jsonl", '{"f":1,"t":2}\n{"f":1,"t":2,"w":Infinity}', "line 2: the weight 'inf' is not a finite"),
        ("a.jsonl", '{"f":1,"t":2}\n{"f":' + "[" * 10_000, "line 2: the JSON is nested too deeply"),
        ("a.csv", "source,target\n", "holds no link"),
        ("a.csv", "a,b,0\nb,c,-1\n", "no usable link"),
        ("a.csv", "a,b\nb," + "^" * 5000, "line 2: the target is longer than 4,096"),
        ("a.parquet", "PAR1\0 and no more", "damaged Parquet"),
        ("a.graphml", "<graphml>\n<graph>", "not valid GraphML: .* line 2"),
        ("a.xlsx", "PK\3\4\0", "save its sheet as CSV"),
    ],
    ids=lambda value: value[:30],
)
def test_faults_are_named(tmp_path, name, content, message):
    with pytest.raises(TruError, match=message):
        read(saved(tmp_path, content, name))


def test_xml_entities_cannot_blow_up(tmp_path):
    entities = "".join(f'<!ENTITY e{level + 1} "{f"&e{level};" * 10}">' for level in range(9))
    content = f'<?xml version="1.0"?><!DOCTYPE g [<!ENTITY e0 "ha">{entities}]><graphml>&e9;</graphml>'
    with pytest.raises(TruError, match="not valid GraphML"):
        read(saved(tmp_path, content, "a.graphml"))


@pytest.mark.parametrize(
    ("columns", "links"),
    [
        ("source,target,weight,_", [("a", "b", 300), ("b", "c", 20)]),
        ("target,source,time", [("c", "b", 1), ("b", "a", 1)]),
        ("source,target,_,time:dmy", [("a", "b", 1), ("b", "c", 1)]),
        ("source,target,_,time:mdy", [("b", "c", 1), ("a", "b", 1)]),
        ("source=Boss,target=clerk,weight=Size", [("b", "a", 300), ("c", "b", 20)]),
        ("Boss,Clerk", [("b", "a", 1), ("c", "b", 1)]),
    ],
)
def test_columns_settle_what_the_file_leaves_open(tmp_path, columns, links):
    path = saved(tmp_path, "Clerk,Boss,Size,Signed\na,b,300,02/01/2024\nb,c,20,01/02/2024\n")
    assert triples(read(path, columns=columns)) == links


@pytest.mark.parametrize(
    "columns", ["source", "source,source,target", "source,target,time", "source=x,target=y"]
)
def test_unusable_columns_are_refused(tmp_path, columns):
    with pytest.raises(TruError, match=r"column"):
        read(saved(tmp_path, "a,b\n"), columns=columns)


def test_a_rising_column_over_repeated_links_is_a_clock(tmp_path):
    seconds = np.append(np.arange(0, 3000, 10), np.arange(5, 3000, 10))
    assert read(saved(tmp_path, "".join(f"{t % 7} {t % 11} {t}\n" for t in seconds), "a.txt")).data.timed


def test_prose_and_folders_of_notes_stay_text(tmp_path):
    assert read(saved(tmp_path, "from here to there\n1 2\nwe went\n", "a.txt")).format == "text"
    assert read(saved(tmp_path, "id,text\n1,it was a very good day\n", "c.csv")).format == "text"
    saved(tmp_path, table())
    saved(tmp_path, "A longer note. " * 20, "d.md")
    assert read(tmp_path).format == "text"
    assert read(saved(tmp_path, "1 2\n2 3\n", "b.txt"), tokenizer="word").format == "text"


def test_files_join_and_rows_without_times_have_no_order(tmp_path):
    parts = [saved(tmp_path, "c,a\n", "1.csv"), saved(tmp_path, "from\tto\nb\tc\na\tb\n", "2.tsv")]
    assert read_input(parts, Reading()).digest == read(saved(tmp_path, "a,b\nb,c\nc,a\n")).digest
    with pytest.raises(TruError, match="has times but"):
        read_input([*parts, saved(tmp_path, table())], Reading())


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("a,b,c,a\nb,a\nc,a,b\n", {}),
        ("My walks;;;\r\na;b;c;a\r\nb;a;;\r\n;;;\r\nc;a;b;\r\n", {}),
        ("a b c a\nb a\nc a b", {"format": "walks"}),
    ],
)
def test_walks(tmp_path, content, options):
    found = read(saved(tmp_path, content), **options)
    a, b, c = FIRST_WORD + np.arange(3)
    assert (found.format, node_names(found.data.vocabulary)) == ("walks", ["a", "b", "c"])
    assert found.data.ids.tolist() == [a, b, c, a, END, b, a, END, c, a, b, END]


PIECES = [
    *',;\t \n\n\n"#-.:/{}[]ab019',
    "source",
    "target",
    "weight",
    "time",
    "nan",
    "2024-01-02",
    "1e999",
    "é",
]
PIECES += ['{"f":1,"t":2}\n', '"h":', "source,target,time\n", "a,b,", "12:30", "sep=;\n", "<graphml>"]


@settings(max_examples=400)
@given(
    st.lists(st.sampled_from(PIECES), max_size=30).map("".join),
    st.sampled_from(["a.csv", "a.txt", "a.jsonl", "a.graphml"]),
    st.sampled_from([{}, {"format": "links"}, {"format": "walks"}, {"columns": "source,target,weight,time"}]),
)
def test_any_file_is_read_or_refused(tmp_path, content, name, options):
    try:
        found = read(saved(tmp_path, content, name), **options)
    except TruError as error:
        assert name in str(error)
    else:
        assert found.format != "links" or all(s and t and 0 < w < np.inf for s, t, w in triples(found))


NAMES = st.text(st.sampled_from("ab,;\"' \n\t|#▁␣7é"), min_size=1, max_size=6).map(lambda name: f"x{name}x")


@settings(max_examples=100)
@given(st.lists(st.tuples(NAMES, NAMES), min_size=1, max_size=6), st.sampled_from(",;\t"))
def test_names_survive_a_csv_writer(tmp_path, pairs, separator):
    pl.DataFrame(pairs, ["source", "target"], orient="row").write_csv(tmp_path / "a.csv", separator=separator)
    assert triples(read(tmp_path / "a.csv")) == sorted((*pair, 1) for pair in pairs)


@pytest.mark.parametrize(
    ("text", "weights"),
    [
        ("a b 0,5\nb c 1,5\nc a 2\n", [0.5, 1.5, 2]),
        ("3 3\n1 2 5\n2 3 4\n3 1 6\n", [4, 5, 6]),
        ("3 2\n1 2 4\n2 3 5\n3 1 6\n", [1, 4, 5, 6]),
    ],
    ids=["decimal commas", "the size above", "a first link without a weight"],
)
def test_a_bare_edge_list_keeps_its_weights(tmp_path, text, weights):
    assert sorted(read_input([saved(tmp_path, text, "a.edges")], Reading()).data.weights) == weights
