"""Time and memory of a predictive compile of a large power-law graph. ct0_scale.py has ct0 beside svds.

python benchmarks/links_scale.py [--nodes 3000000]
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from power_law import write_graph


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", help="unused: the graph is generated")
    parser.add_argument("--nodes", type=int, default=3_000_000)
    nodes = parser.parse_args().nodes
    with tempfile.TemporaryDirectory() as folder:
        hub = write_graph(table := Path(folder, "links.csv"), nodes)
        command = [Path(sys.executable).with_name("tru"), "compile", table, "-o", Path(folder, "graph.gguf")]
        began = time.perf_counter()
        summary = json.loads(subprocess.check_output([*command, "--json"]))
        seconds = time.perf_counter() - began
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    mrr = next(score for score in summary["scores"] if score["measure"] == "mrr")
    print("| nodes | largest hub | compile | CPU time | peak memory | file | held-back MRR | popularity |")
    print("|---|---|---|---|---|---|---|---|")
    print(
        f"| {nodes:,} | {hub:,} | {seconds:.0f} s | {used.ru_utime + used.ru_stime:.0f} s "
        f"| {used.ru_maxrss * 1024 / 1e9:.1f} GB | {summary['bytes'] / 1e6:.0f} MB "
        f"| {mrr['value']:.3f} | {mrr['baselines']['popularity']:.3f} |"
    )


if __name__ == "__main__":
    main()
