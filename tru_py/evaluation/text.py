"""`tru eval text`: a written model on the user's text."""

from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from tru_py.core.aliases import Array, PathLike
from tru_py.core.errors import TruError
from tru_py.core.model import Model
from tru_py.metrics.text import TextEvaluation, score_text
from tru_py.passes.common.kneser_ney import bigram
from tru_py.passes.ct0.ingest import adjacent_pairs
from tru_py.reading.inputs import listed, read_input
from tru_py.reading.request import Reading
from tru_py.storage.llama import load
from tru_py.tokenizing.words import is_of_nodes


def _by_bigram(pairs: csr_array, previous: Array, targets: Array) -> Array:
    likeliest = np.where(np.diff(pairs.indptr), np.ravel(pairs.argmax(axis=1)), pairs.sum(axis=0).argmax())
    return np.stack([np.log(bigram(pairs).probabilities(previous, targets)), likeliest[previous] == targets])


def evaluate_text(
    model: PathLike | Model,
    inputs: Any,
    *,
    train: Any = None,
    window: int | None = None,
    every_token: bool = False,
    precision: str = "f64",
    encoding: str | None = None,
    text_field: str | None = None,
) -> TextEvaluation:
    """Score a model on the text at a path, or a list of paths. The text at `train` adds a bigram baseline."""
    if precision not in ("f64", "f32"):
        raise TruError(f"precision must be f64 or f32, not {precision!r}")
    loaded = model if isinstance(model, Model) else load(model)
    if is_of_nodes(loaded.vocabulary):
        raise TruError("this is a model of a graph; score it with `tru certify --data`")
    reading = Reading(encoding=encoding, text_field=text_field)

    def read(paths: Any) -> Any:
        return read_input(listed(paths), reading, vocabulary=loaded.vocabulary).data

    dtype = np.float64 if precision == "f64" else np.float32
    baseline = partial(_by_bigram, adjacent_pairs(read(train))) if train else None
    return score_text(loaded, read(inputs), baseline, window, every_token, dtype)
