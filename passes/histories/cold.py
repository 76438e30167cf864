"""Items with attributes and no rows: each takes the rows that a ridge regression on its attributes gives."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.sparse import csr_array

from tru_py.core.aliases import Array
from tru_py.core.catalogue import Catalogue, Cell, catalogue_of
from tru_py.core.vocabulary import Vocabulary

MOST_FEATURES = 2048  # the commonest; the regression inverts a dense matrix of them
BINS = 8  # of a column of numbers
RIDGE = 10.0


def _numbers(cells: list[Cell]) -> Array | None:
    """NaN for a cell that is none, if nine in ten are numbers."""
    numbers = np.array(
        [float(c) if isinstance(c, str) and re.fullmatch(r"-?\d+(\.\d+)?", c) else np.nan for c in cells]
    )
    return numbers if np.isfinite(numbers).sum() > 0.9 * sum(cell is not None for cell in cells) else None


def _values(catalogue: Catalogue, label: str) -> Iterator[list[object]]:
    """For each item: a title's words, a number's bin, a list's parts, or the cell."""
    cells = catalogue.columns[label]
    if label == catalogue.title:
        return (re.findall(r"\w+", str(cell or "").casefold()) for cell in cells)
    if (numbers := _numbers(cells)) is not None and len(np.unique(numbers)) > 4 * BINS:
        bins = np.nanquantile(numbers, np.arange(1, BINS) / BINS).searchsorted(numbers)
        return ([own] * bool(np.isfinite(number)) for own, number in zip(bins.tolist(), numbers, strict=True))
    return ([] if cell is None else [*cell] if isinstance(cell, list) else [cell] for cell in cells)


def attribute_matrix(vocabulary: Vocabulary) -> csr_array:
    """(tokens, features) of ones, for the values that several items share."""
    catalogue = catalogue_of(vocabulary)
    cells = [
        (token, (label, value))
        for label in catalogue.columns
        for token, values in enumerate(_values(catalogue, label), vocabulary.nodes.start)
        for value in dict.fromkeys(values)
    ]
    common = Counter(feature for _, feature in cells).most_common(MOST_FEATURES)
    places = {feature: at for at, (feature, count) in enumerate(common) if count > 1}
    rows, columns = (
        np.array([(token, places[feature]) for token, feature in cells if feature in places], int)
        .reshape(-1, 2)
        .T
    )
    return csr_array((np.ones(len(rows), np.float32), (rows, columns)), (len(vocabulary), len(places)))


def fill_cold(attributes: csr_array, weights: Array, tables: Sequence[Array]) -> None:
    """In place, in each (tokens, width) table. An item counts by its weight, and is cold if that is 0."""
    if not len(cold := np.flatnonzero((weights == 0) & (np.diff(attributes.indptr) > 0))):
        return
    weights = (weights / weights[weights > 0].mean()).astype(np.float32)
    weighted, total = csr_array(attributes.T.multiply(weights)), weights.sum()
    centre = weighted.sum(axis=1, dtype=float) / total
    factor = cho_factor(
        (weighted @ attributes).toarray() - total * np.outer(centre, centre) + RIDGE * np.eye(len(centre))
    )
    for table in tables:
        mean = weights @ table / total
        fitted = cho_solve(factor, weighted @ table - total * np.outer(centre, mean))
        table[cold] = attributes[cold] @ fitted + (mean - centre @ fitted)
