"""Fine-tuning on GSM8K: how many greedy answers to its test questions keep the format, and are right.

Training uses default settings and the training file alone.

  python benchmarks/train_answers.py DATA --device cuda --jobs 4       about an hour on two cores
"""

import tempfile
from pathlib import Path
from typing import Any

from train_runs import arguments, device_name, print_table, side_by_side

import tru_py

ROWS = ("compiled, not fine-tuned", "compiled, fine-tuned", "tiny", "small")


def row(name: str, gsm8k: Path, device: str, limit: int | None) -> tuple[Any, ...]:
    with tempfile.TemporaryDirectory() as folder:
        records, model, steps = gsm8k / "train.jsonl", Path(folder, "start.gguf"), 0
        start: dict[str, Any] = {"preset": name}
        if name.startswith("compiled"):
            start = {"init": tru_py.compile(records, model, size="24MB", format="text").output}
        if name != ROWS[0]:
            model = Path(folder, "tuned.gguf")
            steps = tru_py.train(records, model, sft=True, device=device, **start).settings.steps
        found = tru_py.score_answers(model, gsm8k / "test.jsonl", limit=limit)
    shares = (f"{share:.1%}" for share in (found.compliance, found.accuracy, found.commonest_answer))
    return name, steps, found.records, *shares


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--limit", type=int, help="answer this many questions, spread evenly")
    given = parser.parse_args()
    calls = [(name, given.data / "text" / "gsm8k", given.device, given.limit) for name in ROWS]
    header = (
        "Model",
        "Steps",
        "Questions",
        "`#### number`, end token",
        "Exact",
        "Always the commonest answer",
    )
    print_table(header, side_by_side(row, calls, given.jobs))
    print(f"\nTrained on {device_name(given.device)}.")


if __name__ == "__main__":
    main()
