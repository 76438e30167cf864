"""Token ids, logits and perplexity as the installed llama.cpp computes them."""

import json
import os
import re
import sys
import tempfile
from collections.abc import Iterable
from typing import Any

import numpy as np

from tru_py.core.aliases import Array, PathLike
from tru_py.core.errors import TruError
from tru_py.runtime import binding
from tru_py.runtime.installed import library, program, run, threads

_ATTEMPTS = 5  # on a busy machine, llama.cpp may exit before its logging thread has printed the last lines


def _log(command: list[Any]) -> str:
    done = run(command)
    return (done.stdout + done.stderr).decode(errors="replace")


def _ask(model: PathLike, **request: Any) -> list[Array]:
    with tempfile.TemporaryDirectory(prefix="tru-") as folder:
        answer = os.path.join(folder, "answer.npz")
        request |= {"library": str(library()), "model": os.fspath(model), "answer": answer}
        run([sys.executable, "-P", binding.__file__], json.dumps(request).encode())
        with np.load(answer) as arrays:
            return [arrays[f"arr_{index}"] for index in range(len(arrays))]


def token_ids(model: PathLike, texts: Iterable[str], special: bool = True) -> list[Array]:
    """The ids of each text, with no start token.

    Prompts are read with `special` on; llama-perplexity has it off, so a control token's name is text.
    """
    return _ask(model, texts=list(texts), special=special)


def logits(
    model: PathLike, sequences: Iterable[Any], stepwise: bool = False, exact: bool = False
) -> list[Array]:
    """The (positions, tokens) logits of each sequence of ids, on the CPU. They may not be finite.

    `stepwise` feeds one token at a time, as generation does. `exact` keeps the cache in f32, without flash
    attention; otherwise the settings are llama.cpp's defaults.
    """
    listed = [np.asarray(ids).tolist() for ids in sequences]
    return _ask(model, sequences=listed, stepwise=stepwise, exact=exact, threads=threads())


def perplexity(model: PathLike, text_file: PathLike, window: int = 512, stepwise: bool = False) -> float:
    """llama-perplexity's figure. The file needs two windows of tokens."""
    command = [program("llama-perplexity"), "-m", model, "-f", text_file, "-c", window, "--no-escape"]
    command += ["-t", threads(), *(("-b", window, "-ub", 1) if stepwise else ())]
    for _ in range(_ATTEMPTS):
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
