"""`tru export`: a model as a folder that transformers loads."""

import json
import os
from contextlib import ExitStack
from dataclasses import dataclass

from safetensors import SafetensorError
from safetensors.numpy import save_file

from tru_py.core.aliases import PathLike
from tru_py.core.errors import TruError
from tru_py.core.model import Model
from tru_py.huggingface.balancing import balanced
from tru_py.huggingface.llama import config, generation_config, tensors
from tru_py.huggingface.tokenizer import tokenizer_config, tokenizer_json
from tru_py.storage.llama import load
from tru_py.storage.outputs import EXPORTED_WEIGHTS, SETTINGS, check_output, output_folder, replacing

WEIGHTS = "model.safetensors"


@dataclass(frozen=True)
class Export:
    output: str
    files: dict[str, int]  # the bytes of each


def export(model: PathLike | Model, output: PathLike) -> Export:
    """Write safetensors, a config and a tokenizer into a new or empty folder, or over an earlier export."""
    model = model if isinstance(model, Model) else load(model)
    if model.is_clifford:
        raise TruError("transformers has no Clifford attention; export a model with dot or rotor attention")
    with output_folder(output) as folder, ExitStack() as written:
        if any(folder.iterdir()) and not (folder / WEIGHTS).is_file():
            raise TruError(f"cannot write {output}: it holds other files; name a new or empty folder")
        check_output(folder / WEIGHTS, EXPORTED_WEIGHTS)
        model = balanced(model)
        settings = {
            "config.json": config(model),
            "generation_config.json": generation_config(model),
            "tokenizer.json": tokenizer_json(model.vocabulary),
            "tokenizer_config.json": tokenizer_config(model),
        }
        for name, values in settings.items():  # no file takes its place until all are written
            check_output(folder / name, SETTINGS)
            scratch = written.enter_context(replacing(folder / name, SETTINGS))
            scratch.write_text(json.dumps(values, indent=2) + "\n", "utf-8")
        weights = written.enter_context(replacing(folder / WEIGHTS, EXPORTED_WEIGHTS))
        try:
            save_file(tensors(model), weights, {"format": "pt", "writer": "tru export"})
        except SafetensorError as error:
            raise TruError(f"cannot write {folder / WEIGHTS}: {error}") from error
        weights.chmod(scratch.stat().st_mode)  # safetensors makes a file that only its owner can read
    return Export(os.fspath(output), {name: (folder / name).stat().st_size for name in (WEIGHTS, *settings)})
