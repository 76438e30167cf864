"""Seconds for each command on a small and a large input, through the command line and then through the API.

python benchmarks/commands.py DATA
"""

import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from clock import TRU, print_table, timed
from corpora import Case, cases
from planted_histories import write_histories

import tru_py

PROMPT, STEPS = "Once upon a time", 20
Call = tuple[str, list[Any], Callable[[], Any]]


def text_calls(case: Case, folder: Path) -> Iterator[Call]:
    train, test, model, tuned = case.train, case.test, folder / "text.gguf", folder / "tuned.gguf"
    yield "compile, text", ["compile", train, "-o", model], lambda: tru_py.compile(train, model)
    yield "certify", ["certify", model], lambda: tru_py.certify(model)
    yield "generate", ["generate", model, PROMPT, "--seed", 1], lambda: tru_py.generate(model, PROMPT, seed=1)
    yield "score --lines", ["score", model, test, "--lines"], lambda: [*tru_py.score(model, test, lines=True)]
    yield "eval text", ["eval", "text", model, test], lambda: tru_py.evaluate_text(model, test)
    yield "inspect", ["inspect", model, "--prompt", PROMPT], lambda: tru_py.inspect(model, prompt=PROMPT)
    yield "export", ["export", model, "-o", folder / "hf"], lambda: tru_py.export(model, folder / "hf")
    command = ["train", train, "--init", model, "--valid", test, "--steps", STEPS, "-o", tuned]
    yield (
        f"train --init, {STEPS} steps",
        command,
        lambda: tru_py.train(train, tuned, init=model, valid=test, steps=STEPS),
    )


def table_calls(kind: str, table: Path, source: str, folder: Path) -> Iterator[Call]:
    model, evaluate = folder / f"{kind}.gguf", getattr(tru_py, f"evaluate_{kind}")
    command = ["compile", table, "--format", kind, "-o", model]
    yield f"compile, {kind}", command, lambda: tru_py.compile(table, model, format=kind)
    yield f"suggest, {kind}", ["suggest", model, source], lambda: tru_py.suggest(model, source)
    yield f"eval {kind}", ["eval", kind, table], lambda: evaluate(table)


def main() -> None:
    data, rows = Path(sys.argv[1]), {}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        texts = cases(data, folder)
        write_histories(planted := folder / "planted.csv", 50_000, 1000)
        for size, text, graph, histories in (
            ("small", "linux-c-0.1MB", "CollegeMsg.txt", planted),
            ("large", "python-doc-10MB", "sx-mathoverflow.txt", data / "histories/beauty.txt"),
        ):
            for name, arguments, call in (
                *text_calls(texts[text](), folder),
                *table_calls("links", data / "graphs" / graph, "1", folder),
                *table_calls("histories", histories, "1", folder),
            ):
                shell, began = timed([TRU, *arguments]).seconds, time.perf_counter()
                call()
                times = {size: shell, f"{size}, API": time.perf_counter() - began}
                rows.setdefault(name, {"command": name}).update(times)
        print_table(list(rows.values()))
        again = [TRU, "compile", texts["linux-c-0.1MB"]().train, "-o", folder / "text.gguf"]
        cold = timed(again, {"NUMBA_CACHE_DIR": str(folder / "cold")}).seconds
        print(f"The first small compile after installing: {cold:.1f} s")


if __name__ == "__main__":
    main()
