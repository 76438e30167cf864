"""MRR of the written GGUF beside the best heuristic on the four timed SNAP graphs, and the compile time.

python benchmarks/links.py DATA [--until 0.9]
"""

import argparse
import tempfile
import time
from pathlib import Path
from statistics import geometric_mean

from clock import print_table

import tru_py

GRAPHS = ("CollegeMsg.txt", "soc-sign-bitcoinotc.csv", "email-Eu-core-temporal.txt", "sx-mathoverflow.txt")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds graphs/")
    parser.add_argument("--until", type=float, default=1.0, help="use only this first share of each graph")
    arguments = parser.parse_args()
    rows, ratios = [], {"mrr": [], "new_mrr": []}
    for name in GRAPHS:
        path, row = arguments.data / "graphs" / name, {"graph": name}
        model, *baselines = tru_py.evaluate_links(path, until=arguments.until).rows.items()
        for measure, found in ratios.items():
            ours = model[1][measure].value
            best, baseline = max((scores[measure].value, label) for label, scores in baselines)
            found.append(ours / best)
            row |= {measure: f"{ours:.3f}", f"best baseline, {measure}": f"{best:.3f}, {baseline}"}
        with tempfile.TemporaryDirectory() as folder:
            began = time.perf_counter()
            size = tru_py.compile(path, Path(folder, "graph.gguf")).bytes
            rows.append({**row, "compile, s": time.perf_counter() - began, "file, MB": size / 1e6})
    print_table(rows)
    for measure, found in ratios.items():
        print(f"{measure}: {geometric_mean(found):.2f} times the best baseline; lowest {min(found):.2f}")


if __name__ == "__main__":
    main()
