"""Compiling the training part of an evaluation, so that what is scored is the written file."""

import tempfile
from pathlib import Path

from tru_py.compiler import compile_input
from tru_py.core.aliases import PathLike
from tru_py.core.input import Input
from tru_py.core.model import Model
from tru_py.core.options import Options
from tru_py.storage.llama import load


def written_model(read: Input, options: Options, output: PathLike | None = None) -> Model:
    """The model as its GGUF holds it. The file is kept only if `output` names it."""
    with tempfile.TemporaryDirectory(prefix="tru-") as folder:
        path = output or Path(folder, "model.gguf")
        compile_input(read, path, options)
        return load(path)
