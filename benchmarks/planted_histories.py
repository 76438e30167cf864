"""A table of users and items with planted structure: genres, sequels and a long tail of popularity."""

from pathlib import Path

import numpy as np
import polars as pl

GENRE = 200  # items
STEPS = 30  # drawn for each user; an item that comes again is dropped
SEQUEL, STRAY, SWITCH = 0.2, 0.1, 0.15  # a step's chance to be a sequel, any item, or of another genre


def write_histories(path: Path, rows: int, items: int) -> None:
    rng, users = np.random.default_rng(0), int(rows / STEPS * 1.25)
    sequels, names = rng.integers(items, size=(items, 2)), rng.permutation(items)
    tastes = rng.integers(items // GENRE, size=(users, 3))
    steps, taste = np.empty((users, STEPS), np.int64), np.zeros(users, int)
    for step in range(STEPS):
        taste = np.where(rng.random(users) < SWITCH, rng.integers(3, size=users), taste)
        drawn = tastes[np.arange(users), taste] * GENRE + (GENRE * rng.random(users) ** 2).astype(int)
        kind = rng.random(users)
        drawn = np.where(kind < STRAY, rng.integers(items, size=users), drawn)
        if step:
            drawn = np.where(
                kind > 1 - SEQUEL, sequels[steps[:, step - 1], rng.integers(2, size=users)], drawn
            )
        steps[:, step] = drawn
    user, time = np.divmod(np.arange(steps.size), STEPS)
    frame = pl.DataFrame({"user": user, "item": names[steps.ravel()], "time": time})
    frame.unique(["user", "item"], keep="first", maintain_order=True).head(rows).write_csv(path)
