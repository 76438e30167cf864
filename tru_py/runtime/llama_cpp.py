"""Token ids, logits and perplexity as the installed llama.cpp computes them."""

import json
import os
import re
import sys
import tempfile
from collections.abc import Iterable
from typing import Any

import numpy as np

from tru_py.aliases import Array, PathLike
from tru_py.errors import TruError
from tru_py.runtime import binding
from tru_py.runtime.installed import library, program, run, threads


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
    done = run([*command, "-t", threads(), *(("-b", window, "-ub", 1) if stepwise else ())])
    log = (done.stdout + done.stderr).decode(errors="replace")
    if (found := re.search(r"Final estimate: PPL = ([\d.]+)", log)) is None:
        short = "you need at least" in log
        cause = f"{text_file} has under {2 * window} tokens" if short else "its figure is not finite"
        raise TruError(f"llama-perplexity gave no result: {cause}")
    return float(found[1])


def version() -> str:
    """The build's number and commit."""
    done = run([program("llama-perplexity"), "--version"])
    found = re.search(r"version: (.+)", (done.stdout + done.stderr).decode(errors="replace"))
    return found[1].strip() if found else "unknown"
