"""A compiled model as the draft of a real one in llama-server, beside llama.cpp's n-gram lookups.

Usage: python benchmarks/draft.py DATA [--target MODEL.gguf]
"""

import argparse
import tempfile
from pathlib import Path
from typing import Any

from clock import print_table
from draft_target import write_target
from servers import llama_server, post

import tru_py
from tru_py.runtime.installed import threads

PROMPT_WORDS = 30


def ways(draft: Path) -> dict[str, list[Any]]:
    compiled = ["--spec-type", "draft-simple", "-md", draft, "-td", threads(), "--spec-draft-n-max", 4]
    lookup = ["--spec-type", "ngram-simple"]
    return {
        "none": [],
        "tru, p-min 0.75 (the default)": compiled,
        "tru, p-min 0.4": [*compiled, "--spec-draft-p-min", 0.4],
        "ngram-simple, defaults": lookup,
        "ngram-simple, n 3, m 4": [*lookup, "--spec-ngram-simple-size-n", 3, "--spec-ngram-simple-size-m", 4],
        "ngram-cache": ["--spec-type", "ngram-cache"],
    }


def complete(target: Path, options: list[Any], prompts: list[str], tokens: int) -> list[Any]:
    with llama_server(target, "-c", 512, "-np", 1, *options) as port:
        return [post(port, "/completion", prompt=text, n_predict=tokens, temperature=0) for text in prompts]


def row(name: str, answers: list[Any], plain: list[Any]) -> dict[str, Any]:
    made, milliseconds, drafted, accepted = (
        sum(answer["timings"].get(key, 0) for answer in answers)
        for key in ("predicted_n", "predicted_ms", "draft_n", "draft_n_accepted")
    )
    if name.startswith("tru") and not drafted:
        raise RuntimeError("llama-server did not use the draft")
    same = sum(answer["content"] == alone["content"] for answer, alone in zip(answers, plain, strict=True))
    share = f"{accepted / drafted:.0%}" if drafted else "-"
    speed = 1000 * made / milliseconds
    counts = {"Draft": name, "Tokens": made, "Drafted": drafted, "Accepted": accepted, "Acceptance": share}
    return {**counts, "Tokens a second": speed, "Same text": f"{same} of {len(plain)}"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds text/tinystories")
    parser.add_argument("--target", type=Path, help="a GGUF with a byte-level BPE; SmolLM2-135M by default")
    parser.add_argument("--size", default="32MB")
    parser.add_argument("--prompts", type=int, default=8)
    parser.add_argument("--tokens", type=int, default=64)
    given = parser.parse_args()
    stories = given.data / "text" / "tinystories"
    lines = (stories / "valid.txt").read_text("utf-8").splitlines()
    unseen = [line for line in lines if line.startswith("Once upon a time")][: given.prompts]
    prompts = [" ".join(story.split()[:PROMPT_WORDS]) for story in unseen]
    with tempfile.TemporaryDirectory() as folder:
        target, draft = given.target or Path(folder, "target.gguf"), Path(folder, "draft.gguf")
        if given.target is None:
            write_target(target)
        summary = tru_py.compile(stories / "train.txt", draft, tokenizer=target, size=given.size)
        print(f"Target {target.stat().st_size / 1e6:.0f} MB, draft {summary.bytes / 1e6:.0f} MB\n")
        found = {name: complete(target, way, prompts, given.tokens) for name, way in ways(draft).items()}
    print_table([row(name, answers, next(iter(found.values()))) for name, answers in found.items()])


if __name__ == "__main__":
    main()
