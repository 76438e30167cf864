"""From an input that has been read to a certified file."""

from dataclasses import replace

from tru_py.certification.build import certified
from tru_py.core.aliases import PathLike
from tru_py.core.compiled import Compiled
from tru_py.core.options import Options
from tru_py.core.progress import stage
from tru_py.core.threads import serial_blas
from tru_py.passes.recipes import run_recipe
from tru_py.reading.request import Input
from tru_py.storage.container import write_container


def compile_input(read: Input, output: PathLike, options: Options) -> Compiled:
    """Run the recipe, and write its model."""
    with serial_blas():
        compiled = run_recipe(read.data, options)
        if options.precision == "f32":
            compiled = replace(compiled, model=replace(compiled.model, storage={}))
        with stage("certificate"):
            container = certified(compiled, read, options)
    with stage("write"):
        write_container(container, output)
    return compiled
