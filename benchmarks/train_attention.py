"""Dot, Clifford and rotor attention at equal steps on TinyStories, over three seeds.

A seed gives every kind the same first weights and batches. The held-back part of the training file picks
each run's checkpoint, and the validation file scores it.

  python benchmarks/train_attention.py DATA --device cuda --jobs 9      the comparison; 2 hours on two cores
  python benchmarks/train_attention.py DATA --pace                      the CPU's cost a step: about 2 minutes
"""

import statistics
import tempfile
from pathlib import Path

from train_runs import arguments, device_name, measure_pace, print_table, side_by_side

import tru_py
from tru_py.options import ATTENTIONS

SEEDS = (0, 1, 2)


def perplexity(stories: Path, attention: str, seed: int, steps: int, device: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "model.gguf")
        options = {"attention": attention, "seed": seed, "steps": steps, "device": device, "format": "text"}
        tru_py.train(stories / "train.txt", output, **options)
        return tru_py.evaluate_text(output, stories / "valid.txt", precision="f32").scores[0].value


def spread(values: list[float], sign: str = "") -> str:
    return f"{statistics.mean(values):{sign}.2f} ± {statistics.stdev(values):.2f}"


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--pace", action="store_true", help="only time a step on the CPU")
    given = parser.parse_args()
    stories = given.data / "text" / "tinystories"
    if given.pace:
        costs = {kind: measure_pace(stories / "train.txt", 30, attention=kind).step for kind in ATTENTIONS}
        rows = [(kind, f"{cost:.3f}", f"{cost / costs['dot']:.3f}") for kind, cost in costs.items()]
        print_table(("Attention", f"Seconds a step ({device_name('cpu')})", "Times dot"), rows)
        return
    calls = [(stories, kind, seed, given.steps, given.device) for kind in ATTENTIONS for seed in SEEDS]
    results = iter(side_by_side(perplexity, calls, given.jobs))
    found = {kind: [next(results) for _ in SEEDS] for kind in ATTENTIONS}
    gaps = {kind: [own - dot for own, dot in zip(found[kind], found["dot"], strict=True)] for kind in found}
    print_table(
        ("Attention", "Perplexity by seed", "Mean ± s.d.", "Minus dot, seed by seed"),
        [(k, ", ".join(f"{v:.2f}" for v in found[k]), spread(found[k]), spread(gaps[k], "+")) for k in found],
    )
    print(f"\n{given.steps} steps of the default preset on {device_name(given.device)}.")


if __name__ == "__main__":
    main()
