"""tru certify"""

import sys
from typing import TYPE_CHECKING, Any

import click

import tru_py
from tru_py.cli.terminal import json_option, progress, say, say_json, say_table

if TYPE_CHECKING:
    from tru_py.certification.report import Report

FAILS = 1


def _say_report(report: "Report") -> None:
    from tru_py.certification.report import HEADER

    say_table(HEADER, [check.cells() for check in report.checks])
    say(f"\n{report.conclusion()}")


@click.command("certify")
@click.argument("model", metavar="MODEL.gguf")
@click.option("--data", metavar="FILE", help="Also score the model on this text, these links or these walks.")
@click.option("--runtime", is_flag=True, help="Also compare ids and logits with the installed llama.cpp.")
@click.option("--columns", metavar="ROLES", help="The columns of --data's link table, as in source,target.")
@click.option("--encoding", metavar="NAME", help="The encoding of --data. Detected by default.")
@click.option("--text-field", metavar="NAME", help="The fields or columns of --data that hold the text.")
@json_option
def certify_command(model: str, as_json: bool, **options: Any) -> None:
    """Check a model against the certificate inside it.

    The exit status is 0 if it holds, 1 if it fails, and 2 for an unusable call or file.

    \b
    Example:
      tru certify model.gguf
      tru certify model.gguf --data test.txt --runtime
    """
    with progress():
        report = tru_py.certify(model, **options)
    (say_json if as_json else _say_report)(report)
    if not report.holds:
        sys.exit(FAILS)
