"""The heuristics that a model of links has to beat."""

import numpy as np
from scipy.sparse import csr_array

from tru_py.core.links import Links
from tru_py.metrics.scorers import Counts, DotProducts, LinkScorer, SharedNeighbours

HALF_LIFE = 0.05  # of the links


def undirected(links: Links) -> csr_array:
    """Ones where a link runs either way."""
    summed = links.summed()
    return csr_array((summed + summed.T) > 0, dtype=np.float64)


def shared_neighbours(links: Links) -> dict[str, LinkScorer]:
    neighbours = undirected(links)
    degrees = np.diff(neighbours.indptr)
    return {
        "Adamic-Adar": SharedNeighbours(neighbours, 1 / np.log(degrees + 2)),
        "resource allocation": SharedNeighbours(neighbours, 1 / (degrees + 1)),
    }


def recent_baselines(links: Links) -> dict[str, LinkScorer]:
    """Counts and popularity that fade with age. Links with no times do not fade."""
    counts = links.summed(links.faded(HALF_LIFE))
    popularity, recent = counts.sum(axis=0), "recent " if links.timed else ""
    return {
        f"{recent}counts": Counts(counts, popularity),
        f"{recent}popularity": DotProducts(np.ones((len(popularity), 1)), popularity[:, None]),
    }
