"""A generated power-law graph with as many links as nodes."""

from pathlib import Path

import numpy as np
import polars as pl

EXPONENT = 0.95  # the largest hub of 3 million nodes then has over 100,000 links


def write_graph(path: Path, nodes: int, seed: int = 0) -> int:
    """Link every node, one way or the other, to one drawn from a Zipf law. Returns the highest degree."""
    rng = np.random.default_rng(seed)
    shares = np.cumsum(np.arange(1, nodes + 1) ** -EXPONENT)
    own, drawn = rng.permutation(nodes), np.searchsorted(shares, rng.random(nodes) * shares[-1])
    outward, names = rng.random(nodes) < 0.5, rng.permutation(nodes)
    sources, targets = names[np.where(outward, own, drawn)], names[np.where(outward, drawn, own)]
    pl.DataFrame({"source": sources, "target": targets}).write_csv(path)
    return int(np.bincount(drawn).max())
