"""What the offset and window heads share: reading a compressed table out of the embedding."""

import numpy as np

from tru_py.passes.sequence.components.base import Allotment, Gains
from tru_py.passes.sequence.retrieval import TRAIT_BOUND
from tru_py.passes.sequence.solution import Solution


def fill_table(name: str, weight: float, solution: Solution, gains: Gains, allotment: Allotment) -> None:
    """Have the head add `weight` times the row of its table for the token that it attends to."""
    residual, table, head = solution.residual, solution.compressed[name], allotment.head
    held_at = {"prediction": gains["token"], "traits": 1 / TRAIT_BOUND}
    rank, stops = len(table.reads), np.cumsum([rows.shape[1] for rows in solution.features.values()])
    *by_feature, by_code = np.split(table.reads, stops, axis=1)
    for subspace, reads in zip(solution.features, by_feature, strict=True):
        head.value[:rank, residual[subspace]] = reads / held_at.get(subspace, 1)
    head.value[:rank, residual.context_codes] = by_code
    allotment.embedding[:, residual.context_codes] = table.known[:, stops[-1] :]
    head.output[:rank, residual["prediction"]] = weight * table.writes.T
