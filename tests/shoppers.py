"""Tables of users and items with known structure."""

import numpy as np

GENRE = 20  # items


def viewings(users=400, items=200, steps=12):
    """Each user keeps to two genres, and often takes the sequel of the last item. No item comes twice."""
    rng, rows = np.random.default_rng(0), []
    sequels = rng.permutation(items)
    for user in range(users):
        genres, seen = rng.integers(items // GENRE, size=2), []
        for _ in range(steps):
            drawn = rng.choice(genres) * GENRE + int(GENRE * rng.random() ** 2)
            item = sequels[seen[-1]] if seen and rng.random() < 0.25 else drawn
            seen += [item] * (item not in seen)
        rows += [
            (f"viewer{user}", f"film {item}", 10**9 + user + 86_400 * at) for at, item in enumerate(seen)
        ]
    return rows


def purchases(users=300, items=150, steps=20):
    """Each user mostly buys four staples of their own, again and again."""
    rng, rows = np.random.default_rng(0), []
    for user in range(users):
        staples = rng.integers(items, size=4)
        bought = np.where(
            rng.random(steps) < 0.7, rng.choice(staples, steps), rng.integers(items, size=steps)
        )
        rows += [(f"shopper{user}", f"food{item}", at) for at, item in enumerate(bought)]
    return rows


def saved(path, rows, header="user,item,time"):
    path.write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n")
    return path


def history(rows, user):
    return [row[1] for row in rows if row[0] == user]
