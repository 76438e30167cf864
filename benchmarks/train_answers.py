"""Fine-tuning on GSM8K: how many greedy answers to its test questions keep the format, and are right.

Training uses default settings and the training file alone.

  python benchmarks/train_answers.py DATA --models tiny --limit 200    about 7 minutes on two cores
  python benchmarks/train_answers.py DATA --device cuda --jobs 4       both presets, every question
"""

import tempfile
from pathlib import Path
from typing import Any

from clock import print_table
from train_runs import arguments, device_name, side_by_side

import tru_py

ROWS = ("compiled", "compiled-tuned", "tiny", "small")


def row(name: str, gsm8k: Path, device: str, limit: int | None) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        records, model, steps = gsm8k / "train.jsonl", Path(folder, "start.gguf"), 0
        start: dict[str, Any] = {"preset": name}
        if name.startswith("compiled"):
            start = {"init": tru_py.compile(records, model, format="text").output}
        if name != ROWS[0]:
            model = Path(folder, "tuned.gguf")
            steps = tru_py.train(records, model, sft=True, device=device, **start).settings.steps
        found = tru_py.score_answers(model, gsm8k / "test.jsonl", limit=limit)
    return {
        "Model": name,
        "Steps": steps,
        "Questions": found.records,
        "`#### number` and the end token": f"{found.compliance:.1%}",
        "Exact": f"{found.accuracy:.1%}",
        "Always the commonest answer": f"{found.commonest_answer:.1%}",
    }


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--limit", type=int, help="answer this many questions, spread evenly")
    parser.add_argument("--models", nargs="+", choices=ROWS, default=ROWS[2:])
    given = parser.parse_args()
    calls = [(name, given.data / "text" / "gsm8k", given.device, given.limit) for name in given.models]
    print_table(side_by_side(row, calls, given.jobs))
    print(f"Trained on {device_name(given.device)}.")


if __name__ == "__main__":
    main()
