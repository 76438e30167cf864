"""tru beside KenLM's 5-gram: quality on the same tokens, time, memory and size. Then the other commands.

python benchmarks/run.py DATA [CASE...]

It needs KenLM's lmplz and query, llama.cpp and GNU time on PATH. The case `commands` times the rest of tru.
"""

import argparse
import json
import sys
import tempfile
import time
from collections.abc import Callable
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

PROMPT = "Once upon a time"


def quality(name: str, train: Path, test: Path, folder: Path) -> dict[str, Any]:
    """The perplexity of the model that `race` left, and KenLM's on the same tokens."""
    model = folder / f"{name}.gguf"
    vocabulary = stored_vocabulary(read_container(model))
    trained = read_input([train], Reading(format="text"), vocabulary=vocabulary).data
    (tested,) = llama_cpp.token_ids(model, [test.read_text("utf-8").removesuffix("\n")], special=False)
    opened = vocabulary.opened(tested[None])[0]
    ours = llama_cpp.perplexity(model, test)
    theirs = kenlm_peer.perplexity(np.asarray(trained.ids), opened, folder)  # type: ignore[union-attr]
    row = {"corpus": name, "tru": ours, "KenLM": theirs, "ratio": f"{ours / theirs:.2f}"}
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


def commands(data: Path, folder: Path) -> list[dict[str, Any]]:
    """Seconds through the command line, and through the API in a process that has already used it."""
    train, test, links = (
        data / "text/tinystories/train.txt",
        folder / "test.txt",
        data / "graphs/CollegeMsg.txt",
    )
    test.write_text((data / "text/tinystories/valid.txt").read_text("utf-8")[:40_000], "utf-8")
    text, graph = folder / "text.gguf", folder / "graph.gguf"
    calls: list[tuple[str, list[Any], Callable[[], Any]]] = [
        ("compile 2 MB of text", ["compile", train, "-o", text], lambda: tru_py.compile(train, text)),
        ("certify", ["certify", text], lambda: tru_py.certify(text)),
        ("eval text, 40 kB", ["eval", "text", text, test], lambda: tru_py.evaluate_text(text, test)),
        ("generate", ["generate", text, PROMPT, "--seed", 1], lambda: tru_py.generate(text, PROMPT, seed=1)),
        ("compile 60,000 links", ["compile", links, "-o", graph], lambda: tru_py.compile(links, graph)),
        ("suggest", ["suggest", graph, "9"], lambda: tru_py.suggest(graph, "9")),
        ("eval links", ["eval", "links", links], lambda: tru_py.evaluate_links(links)),
        ("eval ct0", ["eval", "ct0"], tru_py.evaluate_ct0),
    ]
    rows = [{"command": "--help", "command line, s": f"{timed([TRU, '--help']).seconds:.2f}"}]
    for name, arguments, call in calls:
        shell = timed([TRU, *arguments]).seconds
        began = time.perf_counter()
        call()
        rows.append(
            {
                "command": name,
                "command line, s": f"{shell:.2f}",
                "API, s": f"{time.perf_counter() - began:.2f}",
            }
        )
    cold = timed([TRU, "compile", train, "-o", text], {"NUMBA_CACHE_DIR": str(folder / "cold")})
    return [
        *rows,
        {"command": "the first compile after installing", "command line, s": f"{cold.seconds:.2f}"},
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder of public corpora and graphs")
    parser.add_argument("cases", nargs="*", help="by default, all")
    parser.add_argument("--times-only", action="store_true", help="leave out perplexity, which takes longest")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        known = cases(arguments.data, folder)
        names = arguments.cases or [*known, "commands"]
        if unknown := set(names) - {*known, "commands"}:
            parser.error(f"no case is named {min(unknown)}; there are {', '.join(known)} and commands")
        chosen = {name: known[name]() for name in names if name in known}
        for rows in zip(*(race(name, case, folder) for name, case in chosen.items()), strict=True):
            print_table(rows)
        if "commands" in names:
            print_table(commands(arguments.data, folder))
        if not arguments.times_only:
            print_table([quality(name, case.train, case.test, folder) for name, case in chosen.items()])


if __name__ == "__main__":
    main()
