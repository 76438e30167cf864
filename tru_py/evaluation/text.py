"""`tru eval text`: a written model on the user's text."""

from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from tru_py.core.aliases import Array, PathLike
from tru_py.core.model import Model
from tru_py.metrics.text import TextEvaluation, dtype_of, score_text, text_model
from tru_py.passes.common.kneser_ney import bigram
from tru_py.passes.ct0.ingest import adjacent_pairs
from tru_py.reading.inputs import listed, read_input
from tru_py.reading.request import Reading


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
    """Score a model on a path, a `Text`, or a list of them. The text of `train` adds a bigram baseline."""
    dtype, loaded = dtype_of(precision), text_model(model)
    reading = Reading(encoding=encoding, text_field=text_field)

    def read(paths: Any) -> Any:
        return read_input(listed(paths), reading, vocabulary=loaded.vocabulary).data

    baseline = partial(_by_bigram, adjacent_pairs(read(train))) if train else None
    return score_text(loaded, read(inputs), baseline, window, every_token, dtype)
