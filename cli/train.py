"""tru train"""

import shlex
import time
from typing import TYPE_CHECKING, Any

import click

import tru_py
from tru_py.cli.terminal import (
    CLIFFORD_NOTE,
    folder_options,
    json_option,
    megabytes,
    one_line,
    progress,
    say,
    say_json,
    say_labelled,
    where_option,
)
from tru_py.core.options import ATTENTIONS
from tru_py.core.wording import counted
from tru_py.training.settings import DEFAULT_PRESET, DEVICES, PRESETS

if TYPE_CHECKING:
    from tru_py.training.reports import Progress, Trained

QUIET_SECONDS = 10  # between lines for steps that were not validated
_METHODS = {"scratch": "from scratch", "tower": "beside the frozen start", "whole": "from the start"}


class _Watcher:
    """Prints each validation with its sample, and a line now and then between them."""

    def __init__(self) -> None:
        self.first: tuple[int, float] | None = None
        self.spoke = time.monotonic()

    def __call__(self, state: "Progress") -> None:
        now = time.monotonic()
        if self.first is None and state.step:
            say(f"resuming from step {state.step:,}", err=True)
        self.first = self.first or (state.step, now)
        if state.perplexity is None and now - self.spoke < QUIET_SECONDS:
            return
        self.spoke, parts = now, [f"step {state.step:,} of {state.steps:,}"]
        parts += [] if state.loss is None else [f"loss {state.loss:.3f}"]
        parts += [] if state.perplexity is None else [f"validation perplexity {state.perplexity:,.2f}"]
        if self.first[0] < state.step < state.steps:
            seconds = (now - self.first[1]) / (state.step - self.first[0]) * (state.steps - state.step)
            parts.append(f"{seconds / 60:,.1f} min left")
        say(", ".join(parts), err=True)
        if state.sample is not None:
            say(f"  {one_line(state.sample)}", err=True)


def _describe(run: "Trained") -> list[tuple[str, str]]:
    settings, score = run.settings, run.score
    counts = counted(run.counts)
    lines = [("read", counts), *(("", note) for note in run.notes)]
    weights = f"{run.trained_parameters:,} parameters {_METHODS[run.method]}"
    lines.append(
        ("train", f"{weights}, {settings.attention} attention, {settings.steps:,} steps on {run.device}")
    )
    lines.append(
        ("model", f"step {run.best_step:,}: {run.shape['parameters']:,} parameters, {megabytes(run.bytes)}")
    )
    if settings.steps and not run.best_step:
        lines.append(("", "no step beat the start on the validation text, so its weights are unchanged"))
    before = score.baselines["before training"]
    lines.append(("score", f"perplexity {score.value:,.2f} (before training {before:,.2f}) on {score.data}"))
    if answers := run.answers:
        lines.append(
            ("", f"of {answers.records} greedy answers, {answers.compliance:.1%} end with {answers.format}")
        )
        lines.append(
            ("", f"{answers.accuracy:.1%} are exact (the commonest answer: {answers.commonest_answer:.1%})")
        )
    lines += [("plot", run.plot), ("runs", run.registry)]
    lines.append(("run", f'tru generate {shlex.quote(run.output)} "PROMPT"'))
    if settings.attention == "clifford":
        lines.append(("", CLIFFORD_NOTE))
    return lines


@click.command("train")
@click.argument("inputs", nargs=-1, required=True, metavar="CORPUS...")
@click.option("-o", "--output", required=True, metavar="MODEL.gguf", help="The file to write.")
@click.option("--init", metavar="MODEL.gguf", help="Start from this model of tru's, and keep its tokenizer.")
@click.option(
    "--valid", metavar="FILE", help="Text to validate on. By default a part of CORPUS is held back."
)
@click.option("--steps", type=int, help="By default four passes over CORPUS, within 200 to 10,000 steps.")
@click.option(
    "--preset", type=click.Choice(list(PRESETS)), help=f"The size of a new model (default {DEFAULT_PRESET})."
)
@click.option(
    "--attention", type=click.Choice(ATTENTIONS), help="By default, that of the preset or the start."
)
@click.option("--sft", is_flag=True, help="CORPUS holds prompt and answer records; train on the answers.")
@click.option(
    "--tokenizer", metavar="NAME", help="For a new model: bpe, word, gpt2, a tokenizer.json or a GGUF."
)
@click.option(
    "--format",
    type=click.Choice(["text", "walks", "histories"]),
    help="What CORPUS is, where its name does not tell.",
)
@click.option("--encoding", metavar="NAME", help="The input's encoding, as in cp1252. Detected by default.")
@click.option(
    "--text-field", metavar="NAMES", help="The fields of the records; with --sft, the answer is last."
)
@click.option("--batch", type=int, help="Windows or records a step.")
@click.option("--rate", type=float, help="The peak learning rate.")
@click.option("--dropout", type=float, help="The share of the feed-forward outputs that training drops.")
@click.option("--embedding-dropout", type=float, help="The share of the embedding and final state dropped.")
@click.option("--weight-decay", type=float, help="AdamW's decay of the matrices (default 0.1).")
@click.option("--seed", type=int, default=0, help="Decides the first weights, the batches and the dropout.")
@click.option(
    "--device", type=click.Choice(DEVICES), default="auto", help="By default a GPU, if there is one."
)
@where_option
@folder_options
@json_option
def train_command(inputs: tuple[str, ...], output: str, as_json: bool, **options: Any) -> None:
    """Train a model by gradient descent, from scratch or from a compiled one. The same command resumes a run.

    \b
    Example:
      tru train corpus.txt --init compiled.gguf -o trained.gguf
      tru train questions.jsonl --sft --preset tiny -o answers.gguf
    """
    with progress():
        run = tru_py.train(inputs, output, watch=_Watcher(), **options)
    if as_json:
        say_json(run)
        return
    say_labelled(_describe(run))
