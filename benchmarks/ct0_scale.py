"""Time a whole ct0 compile of a large power-law graph beside SciPy's svds alone, at the same rank.

python benchmarks/ct0_scale.py [--nodes 3000000] [--size 500MB]
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
from clock import TRU, print_table, timed
from power_law import write_graph
from scipy.sparse import csr_array
from scipy.sparse.linalg import LinearOperator, svds

from tru_py.certification.certificate import stored_certificate
from tru_py.core.aliases import Array
from tru_py.passes.ct0.focus import focus
from tru_py.passes.ct0.ingest import ingest
from tru_py.reading.inputs import read_input
from tru_py.reading.request import Reading
from tru_py.storage.parser import read_container


def mixed(adjacency: csr_array) -> LinearOperator:
    """M = diag(√φ)(A + ½A²)diag(√φ), as one would hand it to SciPy."""
    root, backward = np.sqrt(focus(adjacency).weights), csr_array(adjacency.T)

    def times(matrix: csr_array, vector: Array) -> Array:
        once = matrix @ (root * vector.ravel())
        return root * (once + 0.5 * (matrix @ once))

    return LinearOperator(
        adjacency.shape, lambda x: times(adjacency, x), lambda x: times(backward, x), dtype=float
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=3_000_000)
    parser.add_argument("--size", help="passed to tru compile; a tight one halves the rank")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        table, model = Path(folder, "links.csv"), Path(folder, "graph.gguf")
        hub = write_graph(table, arguments.nodes)
        options = ["--recipe", "ct0", *["--size", arguments.size] * bool(arguments.size)]
        ours, size = timed([TRU, "compile", table, "-o", model, *options]), model.stat().st_size
        spectrum = np.array(stored_certificate(read_container(model)).passes["spine"]["spectrum"])
        operator = mixed(ingest(read_input([table], Reading()).data.summed()).adjacency)  # type: ignore[union-attr]
    began = time.perf_counter()
    values = svds(operator, len(spectrum), random_state=0)[1][::-1]
    theirs = time.perf_counter() - began
    row = {
        "largest hub": hub,
        "rank": len(spectrum),
        "compile, s": ours.seconds,
        "svds alone, s": theirs,
        "ratio": theirs / ours.seconds,
        "worst σ gap": f"{np.abs(spectrum / values - 1).max():.2%}",
        "peak GB": ours.peak_bytes / 1e9,
        "file MB": size / 1e6,
    }
    print_table([row])


if __name__ == "__main__":
    main()
