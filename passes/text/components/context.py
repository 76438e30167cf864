"""What the offset and window heads share: reading a compressed table out of the embedding."""

import numpy as np

from tru_py.passes.circuit.component import Allotment, Gains
from tru_py.passes.text.shape import context_codes
from tru_py.passes.text.solving.copy_codes import TRAIT_BOUND
from tru_py.passes.text.solving.solution import Solution


def fill_table(name: str, weight: float, solution: Solution, gains: Gains, allotment: Allotment) -> None:
    """Have the head add `weight` times the row of its table for the token that it attends to."""
    residual, table, (head,) = allotment.residual, solution.tables[name], allotment.heads
    held_at = {"prediction": gains["token"], "traits": 1 / TRAIT_BOUND}
    rank, stops = len(table.reads), np.cumsum([rows.shape[1] for rows in solution.features.values()])
    *by_feature, by_code = np.split(table.reads, stops, axis=1)
    for subspace, reads in zip(solution.features, by_feature, strict=True):
        head.value[:rank, residual[subspace]] = reads / held_at.get(subspace, 1)
    head.value[:rank, context_codes(residual)] = by_code
    allotment.embedding[:, context_codes(residual)] = table.codes
    head.output[:rank, residual["prediction"]] = weight * table.writes.T
