"""Next-item quality, compile time beside implicit's ALS, file size and the speed of `suggest --all`.

python benchmarks/histories.py TABLE...      needs `pip install implicit`
python benchmarks/histories.py TABLE --train 2000    beside a transformer trained for so many steps
python benchmarks/histories.py --scale       generated tables of 2.5, 5 and 10 million rows
"""

import argparse
import json
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from clock import TRU, print_table, timed
from planted_histories import write_histories
from scipy.sparse import csr_matrix

import tru_py
from tru_py.core.histories import Histories
from tru_py.core.threads import serial_blas
from tru_py.core.vocabulary import FIRST_WORD
from tru_py.evaluation.histories import leave_one_out
from tru_py.metrics.histories import answer_ranks, ndcg
from tru_py.metrics.next_item import NextItem
from tru_py.reading.inputs import read_input
from tru_py.reading.request import Reading
from tru_py.tokenizing.words import node_names

SCALES = (2_500_000, 5_000_000, 10_000_000)  # rows
ITEMS = 100_000
SASREC = {"preset": "tiny", "batch": 16, "dropout": 0.3, "embedding_dropout": 0.3, "weight_decay": 3.0}


def als_seconds(table: Path) -> float:
    from implicit.als import AlternatingLeastSquares

    histories = read_input([table], Reading("histories")).data
    assert isinstance(histories, Histories)
    matrix = csr_matrix((np.ones(len(histories.items), np.float32), (histories.owners, histories.items)))
    with serial_blas():  # as implicit asks; it has threads of its own
        began = time.perf_counter()
        AlternatingLeastSquares().fit(matrix, show_progress=False)
        return time.perf_counter() - began


def costs(table: Path, model: Path) -> tuple[dict[str, Any], int]:
    """A row of figures, and the number of users."""
    run = timed([TRU, "compile", table, "--format", "histories", "-o", model, "--json"])
    summary = json.loads(run.output)
    row = {"compile, s": run.seconds, "peak GB": run.peak_bytes / 1e9, "file MB": summary["bytes"] / 1e6}
    return {"table": table.name, "rows": summary["counts"]["rows"], **row}, summary["counts"]["users"]


def quality(table: Path) -> dict[str, str]:
    return {
        name: f"{row['ndcg@10'].value:.4f}" for name, row in tru_py.evaluate_histories(table).rows.items()
    }


def beside_trained(table: Path, steps: int, folder: Path) -> list[dict[str, Any]]:
    """A compile and a SASRec-like transformer (two causal blocks, tied tables), from the same rows."""
    whole = read_input([table], Reading("histories")).data
    assert isinstance(whole, Histories)
    kept, tested = leave_one_out(whole)
    names, rest, model = np.array(node_names(whole.vocabulary)), folder / "rest.csv", folder / "model.gguf"
    pl.DataFrame({"user": whole.owners[kept], "item": names[whole.items[kept] - FIRST_WORD]}).write_csv(rest)
    rows = []
    for build, options in ((tru_py.compile, {}), (tru_py.train, {**SASREC, "steps": steps})):
        began = time.perf_counter()
        build(rest, model, **options)
        seconds, scorer = time.perf_counter() - began, NextItem(tru_py.load(model))
        known = read_input([table], Reading("histories"), vocabulary=scorer.model.vocabulary).data
        assert isinstance(known, Histories)
        ranks = answer_ranks(scorer.logits, known, tested, whole.repeats, scorer.batch)
        rows.append(
            {table.name: f"tru {build.__name__}", "s": seconds, "NDCG@10": f"{ndcg(ranks).mean():.4f}"}
        )
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("tables", nargs="*", type=Path)
    parser.add_argument("--scale", action="store_true")
    parser.add_argument("--train", type=int, metavar="STEPS", help="Also train on the first table.")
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
            rows.append(row | {"ALS, s": als_seconds(table), "users a second": round(users / answering)})
        for count in SCALES if asked.scale else ():
            write_histories(planted, count, ITEMS)
            rows.append(costs(planted, model)[0])
        print_table(rows)
        print_table([{"NDCG@10": table.name, **quality(table)} for table in scored + [planted] * asked.scale])
        for table in asked.tables[:1] if asked.train else ():
            print_table(beside_trained(table, asked.train, Path(folder)))


if __name__ == "__main__":
    main()
