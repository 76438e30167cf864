"""MRR of the written GGUF beside the best heuristic on the four timed SNAP graphs, and the compile time.

python benchmarks/links.py DATA [--until 0.9]
"""

import argparse
import tempfile
import time
from pathlib import Path
from statistics import geometric_mean

import tru_py

GRAPHS = ("CollegeMsg.txt", "soc-sign-bitcoinotc.csv", "email-Eu-core-temporal.txt", "sx-mathoverflow.txt")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds graphs/")
    parser.add_argument("--until", type=float, default=1.0, help="use only this first share of each graph")
    arguments = parser.parse_args()
    print("| graph | MRR | best baseline | ratio | MRR, new | best baseline | ratio | compile | file |")
    print("|---|---|---|---|---|---|---|---|---|")
    ratios = []
    for name in GRAPHS:
        path, cells = arguments.data / "graphs" / name, [name]
        model, *rivals = tru_py.evaluate_links(path, until=arguments.until).rows.items()
        for measure in ("mrr", "new_mrr"):
            ours = model[1][measure].value
            best, rival = max((row[measure].value, label) for label, row in rivals)
            ratios.append(ours / best)
            cells += [f"{ours:.3f}", f"{best:.3f} ({rival})", f"{ratios[-1]:.2f}"]
        with tempfile.TemporaryDirectory() as folder:
            began = time.perf_counter()
            size = tru_py.compile(path, Path(folder, "graph.gguf")).bytes
            cells += [f"{time.perf_counter() - began:.1f} s", f"{size / 1e6:.0f} MB"]
        print(f"| {' | '.join(cells)} |", flush=True)
    print(f"\nGeometric mean {geometric_mean(ratios):.2f}, lowest {min(ratios):.2f}.")


if __name__ == "__main__":
    main()
