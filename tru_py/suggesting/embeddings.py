"""`tru export --embeddings`: the vectors behind `--similar`, with their names."""

import os
from pathlib import Path

import numpy as np

from tru_py.core.aliases import Array, PathLike
from tru_py.core.catalogue import catalogue_of
from tru_py.core.errors import TruError
from tru_py.core.model import Model
from tru_py.core.threads import pieces
from tru_py.metrics.likeness import likeness_vectors
from tru_py.storage.llama import load
from tru_py.storage.outputs import VECTORS, check_output, replacing
from tru_py.tokenizing.words import escape_name, node_names


def _write_word2vec(names: list[str], vectors: Array, path: Path, binary: bool) -> None:
    """A name is one word there, so it is spelled as in a prompt."""
    import polars as pl

    words = list(map(escape_name, names))
    with path.open("wb") as file:
        file.write(f"{len(words)} {vectors.shape[1]}\n".encode())
        if binary:
            file.writelines(
                word.encode() + b" " + row.astype("<f4").tobytes() + b"\n"
                for word, row in zip(words, vectors, strict=True)
            )
            return
        for some in pieces(len(words), 65_536):
            frame = pl.DataFrame(vectors[some], orient="row").insert_column(0, pl.Series("name", words[some]))
            file.write(
                frame.write_csv(
                    separator=" ", include_header=False, quote_style="never", float_precision=6
                ).encode()
            )


def export_embeddings(model: PathLike | Model, output: PathLike) -> tuple[int, int]:
    """Unit vectors, as Parquet if `output` ends in .parquet, else in word2vec's format: binary for .bin.

    Returns their number and their width.
    """
    import polars as pl

    check_output(output, VECTORS, [model])
    model = model if isinstance(model, Model) else load(model)
    if not model.vocabulary.is_of_nodes:
        raise TruError("--embeddings is for a model of nodes or items, and this one is of text")
    names, vectors, suffix = (
        node_names(model.vocabulary),
        likeness_vectors(model).astype(np.float32),
        os.path.splitext(output)[1].lower(),
    )
    with replacing(output, VECTORS) as scratch:
        if suffix == ".parquet":
            titles = (
                {"title": pl.Series(titles, dtype=pl.String)}
                if (titles := catalogue_of(model.vocabulary).titles)
                else {}
            )
            pl.DataFrame({"name": names, **titles, "vector": vectors}).write_parquet(
                scratch, metadata={"writer": "tru export"}
            )
        else:
            _write_word2vec(names, vectors, scratch, suffix == ".bin")
    return len(names), vectors.shape[1]
