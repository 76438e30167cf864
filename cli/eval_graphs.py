"""tru eval links, tru eval walks, tru eval histories and tru eval pussy"""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import click

import tru_py
from tru_py.cli.terminal import json_option, one_line, progress, say, say_json, say_table, where_option
from tru_py.core.wording import counted

if TYPE_CHECKING:
    from tru_py.metrics.ranking import Estimate

_LINK_MEASURES = {
    "mrr": "MRR",
    "new_mrr": "MRR, new",
    "hits@10": "hits@10",
    "auc": "AUC",
    "novel_auc": "novel AUC",
}


def _shown(estimate: "Estimate | None", decimals: int = 3) -> str | None:
    if estimate is None:
        return None
    form = f".{decimals}f" if estimate.value < 10 else ".1f" if estimate.value < 1e6 else ".2g"
    return f"{estimate.value:{form}} ({estimate.low:{form}}–{estimate.high:{form}})"


def _report(result: Any, measures: Mapping[str, str], split: str, decimals: int = 3) -> None:
    covered = getattr(result, "coverage", {})
    rows = [
        [
            name,
            *(_shown(row.get(measure), decimals) for measure in measures),
            *[f"{covered.get(name, 0):.1%}"] * bool(covered),
        ]
        for name, row in result.rows.items()
    ]
    say_table(["", *measures.values(), *["coverage"] * bool(covered)], rows)
    say(f"\n{split}: {counted(result.counts)}. 95% bootstrap intervals.")
    for note in result.notes:
        say(one_line(note))


def _shared_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in (
        json_option,
        where_option,
        click.option("--encoding", metavar="NAME", help="The file's encoding. Detected by default."),
        click.option("--columns", metavar="ROLES", help="A table's columns, as in source,target,time."),
        click.option("-o", "--output", metavar="MODEL.gguf", help="Keep the model of the training part."),
        click.option("--size", metavar="SIZE", help="Cap the model's file, as in 24MB."),
        click.option(
            "--recipe",
            type=click.Choice(["predictive", "ct0"]),
            default="predictive",
            help="The recipe to compile.",
        ),
        click.argument("inputs", nargs=-1, required=True, metavar="FILE..."),
    ):
        command = option(command)
    return command


@click.command("links")
@_shared_options
@click.option(
    "--until", type=float, default=1.0, metavar="SHARE", help="Use only this first share of the links."
)
@click.option(
    "--live", is_flag=True, help="Rank the last 15% among 100 random targets, adding each link in turn."
)
def eval_links_command(inputs: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Compile the first 90% of the links, and rank the rest beside the usual heuristics.

    \b
    Example:
      tru eval links messages.csv
    """
    with progress():
        result = tru_py.evaluate_links(inputs, **options)
    if as_json:
        say_json(result)
    elif result.split == "live":
        _report(result, {"mrr": "MRR", "hits@10": "hits@10"}, "Live, split by time")
    else:
        _report(result, _LINK_MEASURES, "Split by time" if result.split == "time" else "Split at random")


@click.command("walks")
@_shared_options
@click.option(
    "--format",
    type=click.Choice(["links", "walks", "histories"]),
    help="What the file holds, where it is not plain.",
)
@click.option("--seed", type=click.IntRange(0), default=0, help="Chooses the held-out walks (default 0).")
def eval_walks_command(inputs: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Compile 90% of the walks, and predict each step of the rest. From links, walks are sampled first.

    \b
    Example:
      tru eval walks sessions.csv
    """
    with progress():
        result = tru_py.evaluate_walks(inputs, **options)
    if as_json:
        say_json(result)
    else:
        split = "Walks sampled from the links" if result.sampled else "A random tenth held out"
        _report(result, {"mrr": "MRR", "perplexity": "perplexity"}, split)


@click.command("histories")
@_shared_options
@click.option("--date", metavar="WHEN", help="Compile the rows before this date or time, and test after it.")
@click.option(
    "--next",
    type=click.Choice(["visit", "item"]),
    help="What to predict. The visit, where the table has visits.",
)
def eval_histories_command(inputs: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Compile users' earlier items, and rank each user's next visit or item beside the usual recommenders.

    \b
    Example:
      tru eval histories ratings.csv
      tru eval histories orders.csv --date 2024-06-01
    """
    with progress():
        result = tru_py.evaluate_histories(inputs, **options)
    if as_json:
        say_json(result)
    else:
        split = (
            f"Each user's last {result.next} held out"
            if options["date"] is None
            else f"The next {result.next}, split by date"
        )
        _report(result, {"hits@10": "hit rate@10", "ndcg@10": "NDCG@10"}, split, decimals=4)


@click.command("pussy")
@click.argument("file", required=False)
@json_option
def eval_pussy_command(file: str | None, as_json: bool) -> None:
    """Run upstream's protocol on the space-pussy cyberlinks. Without FILE, says where to get them.

    \b
    Example:
      tru eval pussy pussy_links.jsonl
    """
    with progress():
        result = tru_py.evaluate_pussy(file)
    if as_json:
        say_json(result)
        return
    say_table(
        ["", "temporal AUC", "published", "novel AUC", "published"],
        [
            [r.score, _shown(r.auc), r.published_auc, _shown(r.novel_auc), r.published_novel_auc]
            for r in result.rows
        ],
    )
    say(f"\n{counted(result.counts)}. 95% bootstrap intervals.")
    if not result.matches_upstream:
        say("These counts are not those of upstream's file, so the published figures are of other data.")
