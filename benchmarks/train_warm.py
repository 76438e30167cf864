"""Test perplexity against time on Penn Treebank: a compiled start beside training from scratch.

Each row is a run of its own, with its own schedule. A warm run has default settings, and one from scratch
has the best of ten on the validation file. Perplexity after n steps does not depend on the device, so the
runs can be made on a GPU and timed on a CPU:

  python benchmarks/train_warm.py DATA                                  everything here: many hours
  python benchmarks/train_warm.py DATA --device cuda --jobs 8 --runs runs.json
  python benchmarks/train_warm.py DATA --runs runs.json                 reuses those runs: about 2 minutes
  python benchmarks/train_warm.py DATA --scratch --warm 200             the shortest run: about 3 minutes
"""

import json
import tempfile
import time
from pathlib import Path
from typing import Any

from clock import print_table
from train_runs import arguments, device_name, measure_pace, side_by_side

import tru_py

STEPS = {"scratch": (6800, 3400, 850), "warm": (3600, 1800, 900, 200)}
TUNED = {"batch": 16, "rate": 3e-3, "dropout": 0.35, "embedding_dropout": 0.1, "weight_decay": 3.0}


def scored(model: Path, ptb: Path) -> float:
    """At the positions that llama-perplexity scores."""
    return tru_py.evaluate_text(model, ptb / "ptb.test.txt", precision="f32").scores[0].value


def options_of(kind: str, ptb: Path, folder: Path) -> dict[str, Any]:
    start = {"init": folder / "start.gguf"} if kind == "warm" else {"tokenizer": "word", **TUNED}
    return {"valid": ptb / "ptb.valid.txt", "format": "text", **start}


def trained(kind: str, steps: int, ptb: Path, folder: Path, device: str) -> dict[str, Any]:
    output, options = folder / f"{kind}-{steps}.gguf", options_of(kind, ptb, folder)
    run = tru_py.train(ptb / "ptb.train.txt", output, steps=steps, device=device, **options)
    figures = {"validations": len(run.curve) - 1, "bytes": run.bytes, "perplexity": scored(output, ptb)}
    return {"kind": kind, "steps": steps, "device": device_name(device), **figures}


def row(kind: str, steps: int, seconds: float, perplexity: float, size: int) -> dict[str, Any]:
    timed = {"Model": kind, "Steps": steps, "Seconds, compile included": seconds}
    return {**timed, "Test perplexity": perplexity, "MB": size / 1e6}


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument(
        "--runs", type=Path, help="a file of runs: read if it exists, else written and not timed"
    )
    for kind, steps in STEPS.items():
        parser.add_argument(f"--{kind}", type=int, nargs="*", default=steps, metavar="STEPS")
    given = parser.parse_args()
    ptb = given.data / "text" / "ptb"
    with tempfile.TemporaryDirectory() as name:
        folder, began = Path(name), time.perf_counter()
        start = tru_py.compile(ptb / "ptb.train.txt", folder / "start.gguf", tokenizer="word")
        compiling = time.perf_counter() - began
        if given.runs and given.runs.exists():
            runs = json.loads(given.runs.read_text())
        else:
            calls = [
                (kind, steps, ptb, folder, given.device) for kind in STEPS for steps in getattr(given, kind)
            ]
            runs = side_by_side(trained, calls, given.jobs)
            if given.runs:
                given.runs.write_text(json.dumps(runs, indent=1))
                return
        paces = {
            kind: measure_pace(ptb / "ptb.train.txt", 20, **options_of(kind, ptb, folder)) for kind in STEPS
        }
        rows = [row("compiled", 0, compiling, scored(folder / "start.gguf", ptb), start.bytes)]
    for run in sorted(runs, key=lambda run: (run["kind"], run["steps"])):
        seconds = paces[run["kind"]].seconds(run["steps"], run["validations"])
        seconds += compiling if run["kind"] == "warm" else 0
        rows.append(row(run["kind"], run["steps"], seconds, run["perplexity"], run["bytes"]))
    print_table(rows)
    print(f"Trained on {runs[0]['device']}. Seconds follow from 20 steps on {device_name('cpu')}:")
    for kind, pace in paces.items():
        print(f"{kind}: {pace.fixed:.1f} s + {pace.step:.3f} s a step + {pace.validation:.1f} s a validation")


if __name__ == "__main__":
    main()
