"""tru eval ct0"""

import click

import tru_py
from tru_py.cli.terminal import json_option, progress, say, say_json, say_table

_HEADER = ("model", *("amb2", "(best)", "published"), *("other", "(best)", "published"))
_LEGEND = """
{0.sentences:,} sentences compiled, {0.held_out} held out.
Ties take their mean rank; (best) gives them their best rank, as upstream did.
Back-mass is taken at amb2's positions, and (links) at adjacent words of the compiled sentences.
Seen facts: the MRR of any true answer to {0.facts} prompts that the compiled sentences answer.
* Published for a stack with no retrieval head."""


@click.command("ct0")
@json_option
def eval_ct0_command(as_json: bool) -> None:
    """Run CT-0's solar probes, beside the published figures. It needs no file.

    \b
    Example:
      tru eval ct0
    """
    with progress():
        result = tru_py.evaluate_ct0()
    if as_json:
        say_json(result)
        return
    rows = [
        (
            row.model,
            *(row.amb2.mean_rank, row.amb2.best_rank, row.published.get("amb2")),
            *(row.other.mean_rank, row.other.best_rank, row.published.get("other")),
            *(row.back_mass, row.link_back_mass, row.published.get("back_mass"), row.seen_facts),
        )
        for row in result.rows
    ]
    say_table((*_HEADER, "back-mass", "(links)", "published", "seen facts"), rows)
    say(_LEGEND.format(result))
