"""tru beside KenLM's 5-gram: quality on the same tokens, time, memory and size.

python benchmarks/run.py DATA [CASE...]

It needs KenLM's lmplz and query, llama.cpp and GNU time on PATH.
"""

import argparse
import json
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import kenlm_peer
import numpy as np
from clock import TRU, print_table, timed
from corpora import Case, cases

import tru_py
from tru_py.reading.inputs import read_input
from tru_py.reading.request import Reading
from tru_py.runtime import llama_cpp
from tru_py.storage.llama import stored_vocabulary
from tru_py.storage.parser import read_container


def quality(name: str, train: Path, test: Path, folder: Path) -> dict[str, Any]:
    """The perplexity of the model that `race` left, and KenLM's on the same tokens."""
    model = folder / f"{name}.gguf"
    vocabulary = stored_vocabulary(read_container(model))
    trained = read_input([train], Reading(format="text"), vocabulary=vocabulary).data
    (tested,) = llama_cpp.token_ids(model, [test.read_text("utf-8").removesuffix("\n")], special=False)
    opened = vocabulary.opened(tested[None])[0]
    began, ours = time.perf_counter(), llama_cpp.perplexity(model, test)
    seconds = time.perf_counter() - began
    theirs, cached, everywhere = kenlm_peer.perplexities(np.asarray(trained.ids), opened, folder)  # type: ignore[union-attr]
    row = {
        "corpus": name,
        "tru": f"{ours:.2f}",
        "KenLM": f"{theirs:.2f}",
        "ratio": f"{ours / theirs:.2f}",
        "with a cache": cached,
        "llama-perplexity, s": seconds,
    }
    if name == "ptb":  # as it is published
        whole = tru_py.evaluate_text(model, test, every_token=True, precision="f32").scores[0].value
        row["all positions"] = f"{whole:.1f}, KenLM {everywhere:.1f}"
    print(row, file=sys.stderr)  # the table is many minutes away
    return row


def race(name: str, case: Case, folder: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """Compile a case beside lmplz. Returns its row of costs, and its row of seconds by pass."""
    model = folder / f"{name}.gguf"
    ours = timed([TRU, "compile", case.train, "-o", model, "--json", *case.options])
    theirs = kenlm_peer.build(case.train, folder)
    bench = timed(["llama-bench", "-m", model, "-p", 0, "-n", 32, "-r", 2, "-o", "json"])
    summary = json.loads(ours.output)
    row = {
        "corpus": name,
        "MB": case.train.stat().st_size / 1e6,
        "tru, s": ours.seconds,
        "lmplz, s": theirs.seconds,
        "times": ours.seconds / theirs.seconds,
        "peak GB": ours.peak_bytes / 1e9,
        "file MB": summary["bytes"] / 1e6,
        "tokens/s": round(json.loads(bench.output)[0]["avg_ts"]),
    }
    return row, {"corpus": name, **summary["seconds"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder of public corpora and graphs")
    parser.add_argument("cases", nargs="*", help="by default, all")
    parser.add_argument("--times-only", action="store_true", help="leave out perplexity, which takes longest")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        known = cases(arguments.data, folder)
        names = arguments.cases or list(known)
        if unknown := set(names) - set(known):
            parser.error(f"no case is named {min(unknown)}; there are {', '.join(known)}")
        chosen = {name: known[name]() for name in names}
        for rows in zip(*(race(name, case, folder) for name, case in chosen.items()), strict=True):
            print_table(rows)
        if not arguments.times_only:
            print_table([quality(name, case.train, case.test, folder) for name, case in chosen.items()])


if __name__ == "__main__":
    main()
