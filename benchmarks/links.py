"""MRR of the written GGUF beside the best heuristic, frozen and live, and the compile's time and size.

python benchmarks/links.py DATA [--until 0.9]
"""

import argparse
import json
import tempfile
from pathlib import Path
from typing import Any

from clock import TRU, print_table, timed

import tru_py

TIMED = ("CollegeMsg.txt", "soc-sign-bitcoinotc.csv", "email-Eu-core-temporal.txt", "sx-mathoverflow.txt")
UNTIMED = ("wiki-Vote.txt", "wikispeedia/links.tsv", "twitter.txt.gz")


def frozen(path: Path, until: float) -> dict[str, Any]:
    evaluation = timed([TRU, "eval", "links", path, "--until", until, "--json"])
    (_, model), *baselines = json.loads(evaluation.output)["rows"].items()
    row: dict[str, Any] = {"graph": path.name}
    for measure in ("mrr", "new_mrr"):
        best, label = max((scores[measure]["value"], label) for label, scores in baselines)
        row |= {
            measure: f"{model[measure]['value']:.3f}",
            f"best baseline, {measure}": f"{best:.3f}, {label}",
        }
    with tempfile.TemporaryDirectory() as folder:
        run = timed([TRU, "compile", path, "-o", Path(folder, "graph.gguf"), "--json"])
    costs = {"compile, s": run.seconds, "file, MB": json.loads(run.output)["bytes"] / 1e6}
    return row | costs | {"eval, s": evaluation.seconds}


def live(path: Path, until: float) -> dict[str, Any]:
    rows = tru_py.evaluate_links(path, live=True, until=until).rows
    return {"graph": path.name} | {
        name: "{value:.3f} ({low:.3f}–{high:.3f})".format(**vars(row["mrr"])) for name, row in rows.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds graphs/")
    parser.add_argument("--until", type=float, default=1.0, help="use only this first share of a timed graph")
    given = parser.parse_args()
    graphs = given.data / "graphs"
    print_table([frozen(graphs / name, given.until if name in TIMED else 1) for name in (*TIMED, *UNTIMED)])
    print_table([live(graphs / name, given.until) for name in TIMED])


if __name__ == "__main__":
    main()
