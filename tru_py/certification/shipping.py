"""From an input that has been read to a certified file."""

from dataclasses import replace
from pathlib import Path

from tru_py.certification.build import certified
from tru_py.certification.report import brief
from tru_py.certification.verify import examine
from tru_py.core.aliases import PathLike
from tru_py.core.compiled import Compiled
from tru_py.core.errors import TruError
from tru_py.core.input import Input
from tru_py.core.options import Options
from tru_py.core.progress import stage
from tru_py.core.threads import serial_blas
from tru_py.passes.recipes import run_recipe
from tru_py.storage.container import write_container
from tru_py.storage.parser import read_container


def _must_hold(written: Path) -> None:
    for check in examine(read_container(written), "the compiled model")[0].checks:
        if check.verdict == "fails":
            raise TruError(
                f"the compiled model fails its certificate, so nothing was written: {check.predicate} is "
                f"{brief(check.value)} and must be {check.bound} ({check.note})"
            )


def compile_input(read: Input, output: PathLike, options: Options) -> Compiled:
    """Run the recipe, and write its model if every predicate holds on the written file."""
    with serial_blas():
        compiled = run_recipe(read.data, options)
        if options.precision == "f32":
            compiled = replace(compiled, model=replace(compiled.model, storage={}))
        with stage("certificate"):
            container = certified(compiled, read, options)
    with stage("write and certify"), serial_blas():
        write_container(container, output, _must_hold)
    return compiled
