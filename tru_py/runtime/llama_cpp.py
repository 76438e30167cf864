"""Token ids, logits and perplexity as the installed llama.cpp computes them."""

import json
import re
import tempfile
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from gguf import Keys, TokenType

from tru_py.core.aliases import Array, PathLike
from tru_py.core.errors import TruError
from tru_py.core.threads import each
from tru_py.runtime.installed import ATTEMPTS, program, run, threads
from tru_py.storage.container import Container, write_container
from tru_py.storage.llama import stored_vocabulary
from tru_py.storage.parser import read_container
from tru_py.tokenizing.words import node_vocabulary

_EXACT = ("-fa", "off", "-ctk", "f32", "-ctv", "f32")
_BATCH = 512


def _log(command: list[Any]) -> str:
    done = run(command)
    return (done.stdout + done.stderr).decode(errors="replace")


def token_ids(model: PathLike, texts: Iterable[str], special: bool = True) -> list[Array]:
    """The ids of each text, with no start token.

    Prompts are read with `special` on; llama-perplexity has it off, so a control token's name is text.
    """
    command = [program("llama-tokenize"), "-m", model, "--stdin", "--ids", "--no-bos", "--no-escape"]
    command += [] if special else ["--no-parse-special"]
    printed = each(lambda text: run(command, text.encode(errors="replace")).stdout, texts)
    return [np.array(json.loads(ids), np.int32) for ids in printed]


def _numbered(container: Container) -> Container:
    """The same network with each token named by its id, since llama.cpp's programs take only text."""
    count, names = len(stored_vocabulary(container)), Keys.Tokenizer
    tokenizer = {
        **node_vocabulary([]).entries,
        names.LIST: [f"▁{token}" for token in range(count)],
        names.SCORES: np.full(count, -1, np.float32),
        names.TOKEN_TYPE: np.full(count, TokenType.NORMAL, np.int32),
        names.ADD_BOS: False,
    }
    network = {key: value for key, value in container.entries.items() if not key.startswith("tokenizer.")}
    return replace(container, entries=network | tokenizer)


def _results(command: list[Any], ids: list[int], folder: Path) -> Array:
    padded = ids + ids[-1:] * (-len(ids) % 4)  # llama-results aborts unless its arrays fill 16 bytes evenly
    (prompt := folder / "prompt.txt").write_text(" ".join(map(str, padded)))
    size = max(len(padded), _BATCH)
    run([*command, "-f", prompt, "-c", size, "-b", size, "-o", folder / "results.gguf"])
    found = read_container(folder / "results.gguf").tensors
    if found["tokens"].data.view(np.int32).tolist() != padded:
        raise TruError("llama-results read other tokens than it was given")
    return found["logits"].data.view(np.float32).reshape(len(padded), -1)[: len(ids)].copy()


def logits(
    model: PathLike,
    sequences: Iterable[Any],
    stepwise: bool = False,
    exact: bool = False,
    device: str = "none",
) -> list[Array]:
    """The (positions, tokens) logits of each sequence of ids. They may not be finite.

    `stepwise` feeds one token at a time, as generation does. `exact` keeps the cache in f32, without flash
    attention; otherwise the settings are llama.cpp's defaults. The `device` "none" is the CPU.
    """
    command = [program("llama-results"), "-t", threads(), "-dev", device, "-ub", 1 if stepwise else _BATCH]
    with tempfile.TemporaryDirectory(prefix="tru-") as folder:
        write_container(_numbered(read_container(model)), copy := Path(folder, "model.gguf"))
        command += ["-m", copy, *(_EXACT if exact else ())]
        return [_results(command, np.asarray(ids).tolist(), Path(folder)) for ids in sequences]


def perplexity(model: PathLike, text_file: PathLike, window: int = 512, stepwise: bool = False) -> float:
    """llama-perplexity's figure. The file needs two windows of tokens."""
    command = [program("llama-perplexity"), "-m", model, "-f", text_file, "-c", window, "--no-escape"]
    command += ["-t", threads(), *(("-b", window, "-ub", 1) if stepwise else ())]
    for _ in range(ATTEMPTS):
        log = _log(command)
        if found := re.search(r"Final estimate: PPL = ([\d.]+)", log):
            return float(found[1])
        if "you need at least" in log:
            raise TruError(f"llama-perplexity needs {2 * window} tokens, and {text_file} has fewer")
        if re.search(r"\]-?(nan|inf)", log):
            raise TruError("llama-perplexity's figure is not finite")
    raise TruError("llama-perplexity printed no figure")


def version() -> str:
    """The build's number and commit."""
    found = re.search(r"version: (.+)", _log([program("llama-perplexity"), "--version"]))
    return found[1].strip() if found else "unknown"
