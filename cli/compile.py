"""tru compile"""

import shlex
from typing import TYPE_CHECKING, Any

import click

import tru_py
from tru_py.cli.terminal import (
    CLIFFORD_NOTE,
    folder_options,
    json_option,
    megabytes,
    progress,
    say_json,
    say_labelled,
    where_option,
)
from tru_py.core.options import ATTENTIONS, FORMATS, PRECISIONS, RECIPES
from tru_py.core.wording import counted

if TYPE_CHECKING:
    from tru_py.compiler import Summary


def _files(summary: "Summary") -> list[tuple[str, str]]:
    lines = [("file", f"{name} ({size:,} bytes)") for name, size in summary.files.items()]
    return lines + [("skip", f"{name} ({reason})") for name, reason in summary.skipped.items()]


def _describe(summary: "Summary") -> list[tuple[str, str]]:
    counts = counted(summary.counts)
    lines = [("read", f"{summary.format}: {counts}"), *(("", note) for note in summary.notes)]
    if summary.output is None:
        return _files(summary) + lines
    shape, model = summary.shape, shlex.quote(summary.output)
    parts = counted({key: shape[key] for key in ("tokens", "blocks", "heads")} | {"neurons": shape["units"]})
    lines.append(("model", f"{summary.recipe}: {parts}, width {shape['width']}, {megabytes(summary.bytes)}"))
    for score in summary.scores:
        baselines = ", ".join(f"{name} {value:,.4g}" for name, value in score.baselines.items())
        interval = " [{:,.4g} to {:,.4g}]".format(*score.interval) if score.interval else ""
        lines.append(("score", f"{score.measure} {score.value:,.4g}{interval} ({baselines}) on {score.data}"))
    node = "ITEM" if summary.histories else "NODE"
    if summary.histories:
        lines.append(
            ("users", f"{summary.histories} holds their names and histories; the model holds neither")
        )
        lines.append(("run", f"tru suggest {model} USER"))
    elif summary.format == "text":
        lines.append(("run", f'tru generate {model} "PROMPT"'))
    else:
        lines.append(("run", f"tru suggest {model} NODE"))
    if summary.attention == "clifford":
        lines.append(("", CLIFFORD_NOTE))
    else:
        ask = '-n 64 -p "PROMPT"' if summary.format == "text" else f"-n 1 -p {node}"
        lines.append(("", f"llama-completion -m {model} -no-cnv {ask}"))
    return lines


@click.command("compile")
@click.argument("inputs", nargs=-1, required=True, metavar="INPUT...")
@click.option("-o", "--output", metavar="MODEL.gguf", help="The file to write.")
@click.option(
    "--recipe",
    type=click.Choice(RECIPES),
    default="predictive",
    help="predictive (the default) generalises; recall quotes a text; ct0 is the published construction.",
)
@click.option(
    "--size", metavar="SIZE", help="Cap the file, as in 24MB. By default it fits the input, to 128MB."
)
@click.option(
    "--tokenizer", metavar="NAME", help="bpe (the default), word, gpt2, a tokenizer.json or a GGUF."
)
@click.option("--format", type=click.Choice(FORMATS), help="What the input is, where its name does not tell.")
@click.option("--columns", metavar="ROLES", help="A table's columns, as in source,target or user,item.")
@click.option(
    "--items", metavar="TABLE", help="A catalogue: the id, title and attributes of each item or node."
)
@click.option("--encoding", metavar="NAME", help="The input's encoding, as in cp1252. Detected by default.")
@click.option("--text-field", metavar="NAME", help="The fields or columns that hold the text.")
@click.option(
    "--attention", type=click.Choice(ATTENTIONS), default="dot", help="How heads score (default dot)."
)
@click.option(
    "--precision", type=click.Choice(PRECISIONS), default="auto", help="f32 stores every tensor as F32."
)
@click.option("--scheduler", metavar="ADDRESS", help="Count the shards of a text on this Dask cluster.")
@where_option
@folder_options
@click.option("--dry-run", is_flag=True, help="List every file read or skipped, and compile nothing.")
@json_option
def compile_command(inputs: tuple[str, ...], output: str | None, as_json: bool, **options: Any) -> None:
    """Compile text, links, walks or users' histories into a GGUF model.

    INPUT is a file, a folder, or - for standard input.

    \b
    Example:
      tru compile corpus.txt -o model.gguf
      tru compile links.csv -o graph.gguf --size 24MB
      tru compile notes/ --dry-run
    """
    with progress():
        summary = tru_py.compile(inputs, output, **options)
    if as_json:
        say_json(summary)
        return
    say_labelled(_describe(summary))
