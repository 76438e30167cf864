"""Items with attributes and no rows, beside nearest neighbours by attributes.

python benchmarks/cold_items.py RATINGS.csv ITEMS.csv      the columns are user, item, rating and time

A tenth of the items lose all their rows. Each user's list of those is scored on the ones that they liked.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from clock import print_table
from scipy.sparse import csr_array

import tru_py
from tru_py.core.history_prompts import prompts_of
from tru_py.metrics.histories import Questions, outcomes
from tru_py.metrics.ranking import bootstrap
from tru_py.passes.histories.cold import attribute_matrix

LIKED, NEIGHBOURS = 4, 50


def main(ratings: Path, items: Path, model: Path) -> None:
    rows = pl.read_csv(ratings, new_columns=["user", "item", "rating", "time"]).cast(
        {"user": str, "item": str}
    )
    removed = pl.col("item").is_in(rows["item"].unique().sort().sample(fraction=0.1, seed=0).implode())
    tru_py.compile(rows.filter(~removed), model, items=items)
    suggester = tru_py.Suggester(model)
    table, vocabulary, last = suggester.users.table, suggester.model.vocabulary, suggester.ranker.last
    liked, places = (
        rows.filter(removed, pl.col("rating") >= LIKED),
        {user: at for at, user in enumerate(table.users)},
    )
    cells = [places[user] for user in liked["user"]], [suggester.nodes.token(item) for item in liked["item"]]
    answers = csr_array((np.ones(len(liked)), cells), (len(places), len(vocabulary)))
    prompts = prompts_of(table, table.whole, vocabulary, last.longest)
    asked = Questions(table.whole, prompts, table.whole, answers, vocabulary.nodes)[
        np.flatnonzero(answers.sum(axis=1))
    ]

    attributes = attribute_matrix(vocabulary).toarray()
    attributes *= np.log(len(attributes) / attributes.sum(axis=0))
    attributes /= np.linalg.norm(attributes, axis=1, keepdims=True) + 1e-9
    alike = attributes @ attributes.T * (table.uses > 0)[:, None]  # (items with rows, any item)
    nearest = alike * (alike >= np.sort(alike, axis=0)[-NEIGHBOURS])
    ratings_of = table.whole.matrix(np.maximum(np.nan_to_num(table.liking, nan=1), 0), len(vocabulary))[
        np.flatnonzero(answers.sum(axis=1))
    ]
    scores = {
        "tru": last.logits(asked.prompts),
        "attributes, all neighbours": ratings_of @ alike,
        f"attributes, {NEIGHBOURS} neighbours": ratings_of @ nearest,
        "random": np.random.default_rng(0).random(asked.answers.shape),
    }
    for name, own in scores.items():
        ndcgs, _ = outcomes(np.where(table.uses > 0, -np.inf, own).astype(np.float32), asked)
        scores[name] = "{value:.3f} ({low:.3f}–{high:.3f})".format(**vars(bootstrap(ndcgs)))
    print_table([{"users": len(asked), **scores}])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), Path(sys.argv[2]), Path(scratch, "model.gguf"))
