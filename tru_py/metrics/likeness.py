"""How alike two nodes are under a model: they lead to the same nodes, and the same nodes lead to them."""

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.model import Model
from tru_py.core.threads import gram

_SMOOTH = (
    "topics",
    "prediction",
    "lifts",
)  # where a model has such a subspace, the rest only tells tokens apart
_POPULARITY = ("constant", "activity")


def _columns(model: Model) -> Array:
    subspaces, columns = model.anatomy.subspaces, np.arange(model.width)
    if smooth := [subspaces[name] for name in _SMOOTH if name in subspaces]:
        return columns[smooth[0].span]
    return np.delete(
        columns, [at for name in _POPULARITY if name in subspaces for at in columns[subspaces[name].span]]
    )


def _unit_rows(rows: Array) -> Array:
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-30)


def likeness_vectors(model: Model) -> Array:
    """Unit rows, by node. Their product is the mean cosine of two nodes' rows, and columns, of the table of
    logits E·Oᵀ, whatever basis the file holds it in."""
    columns = _columns(model)
    sides = [table[model.vocabulary.nodes, columns] for table in (model.embedding, model.output_head)]
    vectors = []
    for own, other in (sides, sides[::-1]):
        strengths, basis = np.linalg.eigh(gram(other, other))
        vectors.append(_unit_rows(own @ (basis * np.sqrt(np.maximum(strengths, 0))).astype(np.float32)))
    return _unit_rows(np.hstack(vectors))
