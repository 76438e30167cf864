"""Nodes that the model lacks, each described by a few of its targets, beside votes of their neighbours.

python benchmarks/new_nodes.py GRAPH...
"""

import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from clock import print_table

import tru_py
from tru_py.core.known_links import known_links
from tru_py.core.prefixes import Prefixes
from tru_py.core.vocabulary import END, FIRST_WORD
from tru_py.evaluation.links import read_graph
from tru_py.metrics.link_baselines import undirected
from tru_py.metrics.ranking import bootstrap, mean_ranks
from tru_py.tokenizing.words import node_names

GIVEN, MOST_HELD = 3, 1000  # targets that describe a node; nodes, or a twentieth of them


def held_out(graph: Path, model: Path) -> dict[str, Any]:
    """Each node's MRR is the mean over its other targets, ranked among all but the given ones."""
    (links, _), rng = read_graph(graph, None, None), np.random.default_rng(0)
    linked, names = links.summed(), np.array([""] * FIRST_WORD + node_names(links.vocabulary))
    held = rng.permutation(np.flatnonzero(np.diff(linked.indptr) > GIVEN + 1))[
        : min(MOST_HELD, len(names) // 20)
    ]
    rest = links.select(~np.isin(links.sources, held) & ~np.isin(links.targets, held))
    tru_py.compile(pl.DataFrame({"source": names[rest.sources], "target": names[rest.targets]}), model)
    suggester = tru_py.Suggester(model)
    known, nodes = known_links(suggester.model.vocabulary), suggester.model.vocabulary.nodes
    neighbours, sent, found = undirected(known), known.summed(), {}
    degrees = np.diff(neighbours.indptr)
    for node in held:
        own = rng.permutation(
            [token for name in names[linked[[node]].indices] if (token := suggester.nodes.by_id(name))]
        )
        if len(own) <= GIVEN:
            continue
        given, ties = own[:GIVEN], 1e-6 * degrees / degrees.max()
        rows = {
            "tru": suggester.ranker.last.logits(Prefixes.of([[*given, END]]))[0],
            "their neighbours": neighbours[given].sum(axis=0) + ties,
            "their targets": sent[given].sum(axis=0) + ties,
            "their sources' targets": sent[:, given].sum(axis=1) / np.sqrt(np.diff(sent.indptr) + 1) @ sent
            + ties,
        }
        for name, scores in rows.items():
            scores[: nodes.start] = scores[given] = -np.inf
            ranks = mean_ranks(scores[None], own[GIVEN:], np.zeros(len(own) - GIVEN, int))
            found.setdefault(name, []).append(np.mean(1 / ranks))
    cells = {
        name: "{value:.3f} ({low:.3f}–{high:.3f})".format(**vars(bootstrap(np.array(own))))
        for name, own in found.items()
    }
    return {"graph": graph.name, "nodes": len(found["tru"]), **cells}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print_table([held_out(Path(name), Path(scratch, "graph.gguf")) for name in sys.argv[1:]])
