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


def baskets(users=200, items=120, visits=8):
    """Each visit holds some of the user's staples, and two items that go together."""
    rng, rows = np.random.default_rng(0), []
    for user in range(users):
        staples = rng.choice(items, 6, replace=False)
        for visit in range(visits):
            pair = 2 * rng.integers(items // 2) + np.arange(2)
            bought = np.unique([*staples[rng.random(6) < 0.6], *pair])
            rows += [(f"home{user}", f"food{item}", 10**9 + 86_400 * 7 * visit) for item in bought]
    return rows


def ratings(users=300, films=30):
    """Each user likes one of two genres, and gives a few films of the other one star."""
    rng, rows = np.random.default_rng(0), []
    for user in range(users):
        liked, other = ("horror", "romance")[:: 1 - 2 * (user % 2)]
        rated = [(liked, at, 5) for at in rng.permutation(films)[:8]]
        rated += [(other, at, 1) for at in rng.permutation(films)[:2]]
        rows += [
            (f"user{user}", f"{rated[at][0]}{rated[at][1]}", time, rated[at][2])
            for time, at in enumerate(rng.permutation(len(rated)))
        ]
    return rows
