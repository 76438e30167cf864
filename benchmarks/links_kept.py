"""How much of the blended table's MRR the file keeps, by the graph's size and the file's.

python benchmarks/links_kept.py GRAPH[:SIZE]...     a number in place of a path generates so many nodes
"""

import sys
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from clock import print_table

from tru_py.compiler import compile_input
from tru_py.core.aliases import Array
from tru_py.core.options import Options, parse_size
from tru_py.core.threads import serial_blas
from tru_py.evaluation.links import read_graph, split_for_test
from tru_py.metrics.links import link_ranks, link_trial
from tru_py.metrics.scorers import Logits
from tru_py.passes.links.blend import blend, earlier_folds
from tru_py.passes.links.features import snapshot
from tru_py.passes.links.mix import LogitTable, logit_table
from tru_py.storage.llama import load

RANKED = 3000  # links
CIRCLE, OWN_LINKS, HUB_SHARE = 12, 3, 0.2  # of a generated graph


@dataclass(frozen=True)
class Exact:
    table: LogitTable

    def rows(self, sources: Array) -> Array:
        return self.table.prior + self.table.lifts[sources].toarray()


def write_circles(path: Path, nodes: int) -> Path:
    """Each node links within a small circle, or to a node drawn from a Zipf law."""
    rng, sources = np.random.default_rng(0), np.repeat(np.arange(nodes), OWN_LINKS)
    near, shares = (
        sources - sources % CIRCLE + rng.integers(CIRCLE, size=len(sources)),
        np.cumsum(1 / np.arange(1, nodes + 1)),
    )
    hubs = rng.permutation(nodes)[shares.searchsorted(rng.random(len(sources)) * shares[-1])]
    targets, names = (
        np.where(rng.random(len(sources)) < HUB_SHARE, hubs, near % nodes),
        rng.permutation(nodes),
    )
    pl.DataFrame({"source": names[sources], "target": names[targets]}).unique(maintain_order=True).write_csv(
        path
    )
    return path


def kept(graph: str, size: str, folder: Path) -> dict[str, Any]:
    links, _ = read_graph(
        write_circles(folder / "a.csv", int(graph)) if graph.isdigit() else graph, None, None
    )
    read, earlier, later = split_for_test(links.select(links.sources != links.targets))
    began = time.perf_counter()
    notes = compile_input(
        read, path := folder / "a.gguf", Options(size=parse_size(size) if size else None)
    ).notes
    seconds, model = time.perf_counter() - began, load(path)
    earlier, later = (replace(part, vocabulary=model.vocabulary) for part in (earlier, later))
    trial = link_trial(earlier, later, RANKED * len(model.vocabulary))
    with serial_blas():
        exact: Any = Exact(logit_table(snapshot(earlier), blend(earlier_folds(earlier))))
        whole, stored = (np.mean(1 / link_ranks(trial, scorer)[1]) for scorer in (exact, Logits(model)))
    row = {
        "graph": Path(graph).name,
        "nodes": read.counts["nodes"],
        "compile, s": seconds,
        "file MB": path.stat().st_size / 1e6,
    }
    figures = {"table": f"{whole:.3f}", "file": f"{stored:.3f}", "kept": f"{stored / whole:.0%}"}
    return row | figures | {"advises": "".join(note.split()[-4] for note in notes)}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print_table([kept(*given.partition(":")[::2], Path(scratch)) for given in sys.argv[1:]])
