"""Dot, Clifford and rotor attention at equal steps on TinyStories, over three seeds.

A seed gives every kind the same first weights and batches. The held-back part of the training file picks
each run's checkpoint, and the validation file scores it.

  python benchmarks/train_attention.py DATA --pace      the CPU's cost a step: under a minute
  python benchmarks/train_attention.py DATA             the comparison: about 7 minutes on two cores
  python benchmarks/train_attention.py DATA --preset small --steps 1000 --device cuda --jobs 9
"""

import statistics
import tempfile
from pathlib import Path
from typing import Any

from clock import print_table
from train_runs import arguments, device_name, measure_pace, side_by_side

import tru_py
from tru_py.core.options import ATTENTIONS

SEEDS = (0, 1, 2)


def perplexity(stories: Path, attention: str, seed: int, shared: dict[str, Any]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "model.gguf")
        tru_py.train(stories / "train.txt", output, attention=attention, seed=seed, **shared)
        return tru_py.evaluate_text(output, stories / "valid.txt", precision="f32").scores[0].value


def spread(values: list[float], sign: str = "") -> str:
    return f"{statistics.mean(values):{sign}.2f} ± {statistics.stdev(values):.2f}"


def row(kind: str, own: list[float], dot: list[float]) -> dict[str, str]:
    return {
        "Attention": kind,
        "Perplexity by seed": ", ".join(f"{value:.2f}" for value in own),
        "Mean ± s.d.": spread(own),
        "Minus dot, seed by seed": spread([a - b for a, b in zip(own, dot, strict=True)], "+"),
    }


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--steps", type=int, default=300)
    parser.add_argument("--preset", default="tiny")
    parser.add_argument("--pace", action="store_true", help="only time a step on the CPU")
    given = parser.parse_args()
    stories = given.data / "text" / "tinystories"
    if given.pace:
        costs = {
            kind: measure_pace(stories / "train.txt", 30, attention=kind, preset=given.preset).step
            for kind in ATTENTIONS
        }
        print_table(
            [
                {
                    "Attention": kind,
                    "Seconds a step": f"{cost:.3f}",
                    "Times dot": f"{cost / costs['dot']:.2f}",
                }
                for kind, cost in costs.items()
            ]
        )
        print(f"The {given.preset} preset on {device_name('cpu')}.")
        return
    shared = {"steps": given.steps, "preset": given.preset, "device": given.device, "format": "text"}
    calls = [(stories, kind, seed, shared) for kind in ATTENTIONS for seed in SEEDS]
    results = iter(side_by_side(perplexity, calls, given.jobs))
    found = {kind: [next(results) for _ in SEEDS] for kind in ATTENTIONS}
    print_table([row(kind, found[kind], found["dot"]) for kind in found])
    print(f"{given.steps} steps of the {given.preset} preset on {device_name(given.device)}.")


if __name__ == "__main__":
    main()
