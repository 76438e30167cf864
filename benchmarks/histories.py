"""NDCG@10 beside the baselines and implicit's ALS, compile time, file size and the speed of `suggest --all`.

python benchmarks/histories.py TABLE...      needs `pip install implicit`
python benchmarks/histories.py --scale       generated tables of 2.5, 5 and 10 million rows
"""

import argparse
import json
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from clock import TRU, print_table, timed
from planted_histories import write_histories
from scipy.sparse import csr_matrix

import tru_py
from tru_py.core.histories import Histories
from tru_py.core.threads import evenly, serial_blas
from tru_py.evaluation.histories import MAX_SCORES, last_visits, leave_one_out
from tru_py.metrics.histories import answered, questions
from tru_py.metrics.ranking import Estimate, bootstrap
from tru_py.reading.inputs import read_input
from tru_py.reading.request import Reading

SCALES = (2_500_000, 5_000_000, 10_000_000)  # rows
ITEMS = 100_000
ALS_SETTINGS = ((32, 0.05, 1.0), (64, 10.0, 2.0), (128, 30.0, 10.0))  # factors, ridge and confidence


def _cell(found: Estimate) -> str:
    return f"{found.value:.4f} ({found.low:.4f}–{found.high:.4f})"


def by_als(table: Path) -> dict[str, Any]:
    """On the split of `tru eval histories`, without the dislikes. It gets its best setting on the test."""
    from implicit.als import AlternatingLeastSquares

    whole = read_input([table], Reading("histories")).data
    assert isinstance(whole, Histories)
    kept, firsts, stops = (leave_one_out if whole.habits.visit_gap is None else last_visits)(whole)
    chosen, liked = (
        evenly(len(firsts), MAX_SCORES // len(whole.vocabulary)),
        whole.select(kept & ~(whole.liking < 0)),
    )
    asked, tried = questions(whole, firsts[chosen], stops[chosen], whole.vocabulary, 1), []
    matrix = csr_matrix(
        (np.ones(len(liked.items), np.float32), (liked.owners, liked.items)),
        (len(whole.users), len(whole.vocabulary)),
    )
    for factors, ridge, confidence in ALS_SETTINGS:
        with serial_blas():  # as implicit asks; it has threads of its own
            began, als = (
                time.perf_counter(),
                AlternatingLeastSquares(factors, ridge, confidence, random_state=0),
            )
            als.fit(matrix, show_progress=False)
        seconds = time.perf_counter() - began
        ndcgs, _ = answered(
            lambda part, als=als: als.user_factors[whole.owners[part.before.firsts]] @ als.item_factors.T,
            asked,
        )
        tried.append((bootstrap(ndcgs), seconds))
    best, seconds = max(tried, key=lambda pair: pair[0].value)
    return {"ALS": _cell(best), "ALS, s": seconds}


def costs(table: Path, model: Path) -> tuple[dict[str, Any], int]:
    """A row of figures, and the number of users."""
    run = timed([TRU, "compile", table, "--format", "histories", "-o", model, "--json"])
    summary = json.loads(run.output)
    row = {"compile, s": run.seconds, "peak GB": run.peak_bytes / 1e9, "file MB": summary["bytes"] / 1e6}
    return {"table": table.name, "rows": summary["counts"]["rows"], **row}, summary["counts"]["users"]


def quality(table: Path) -> dict[str, str]:
    found = tru_py.evaluate_histories(table)
    cells = {name: _cell(row["ndcg@10"]) for name, row in found.rows.items()}
    return {
        "table": table.name,
        "next": found.next,
        **cells,
        "tru's coverage": f"{found.coverage['tru']:.0%}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("tables", nargs="*", type=Path)
    parser.add_argument("--scale", action="store_true")
    asked = parser.parse_args()
    if not (asked.tables or asked.scale):
        parser.error("name some tables, or give --scale")
    with tempfile.TemporaryDirectory() as folder:
        model, rows, scored = Path(folder, "model.gguf"), [], list(asked.tables)
        write_histories(planted := Path(folder, "planted.csv"), 10_000, 1000)
        costs(planted, model)  # has Numba compile its kernels
        for table in asked.tables:
            row, users = costs(table, model)
            answering = timed([TRU, "suggest", model, "--all", "-o", Path(folder, "all.csv")]).seconds
            rows.append(row | {**by_als(table), "users a second": round(users / answering)})
        for count in SCALES if asked.scale else ():
            write_histories(planted, count, ITEMS)
            rows.append(costs(planted, model)[0])
        print_table(rows)
        print_table([quality(table) for table in scored + [planted] * asked.scale])


if __name__ == "__main__":
    main()
