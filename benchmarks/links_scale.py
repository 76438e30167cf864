"""Time and memory of a predictive compile of a large power-law graph. ct0_scale.py has ct0 beside svds.

python benchmarks/links_scale.py [--nodes 3000000]
"""

import argparse
import json
import tempfile
from pathlib import Path

from clock import TRU, print_table, timed
from power_law import write_graph


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=3_000_000)
    nodes = parser.parse_args().nodes
    with tempfile.TemporaryDirectory() as folder:
        hub = write_graph(table := Path(folder, "links.csv"), nodes)
        run = timed([TRU, "compile", table, "-o", Path(folder, "graph.gguf"), "--json"])
    summary = json.loads(run.output)
    mrr = next(score for score in summary["scores"] if score["measure"] == "mrr")
    row = {
        "largest hub": hub,
        "compile, s": run.seconds,
        "peak GB": run.peak_bytes / 1e9,
        "file MB": summary["bytes"] / 1e6,
        "held-back MRR": f"{mrr['value']:.3f}",
        "popularity's": f"{mrr['baselines']['popularity']:.3f}",
    }
    print_table([row])


if __name__ == "__main__":
    main()
