"""Ruling out neurons without computing their gates, by a bound that holds for any weights and inputs.

A memory neuron has weights so negative that one active input silences it. Call such a weight a veto. For an
input x, no neuron with a veto has a gate above Σ max(highest·x, lowest·x), where highest ≥ 0 ≥ lowest are the
extremes of each column. A veto in column c takes at least |weakest veto of c|·x_c off that ceiling.
"""

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.threads import kernel

SILENT_GATE = -45.0  # SiLU is below 2e-18 from here down, which f64 cannot add to a residual


@kernel
def _survey(gate: Array, vetoes: Array, highest: Array, lowest: Array, weakest: Array) -> None:
    """`vetoes` is (words, columns), with a bit a neuron. A row that is not finite has no veto."""
    for neuron in range(len(gate)):
        row, positive, count = gate[neuron], np.float32(0), 0
        for c in range(len(row)):
            positive += row[c] + abs(row[c])
        limit = np.float32(SILENT_GATE - positive / 2)
        for c in range(len(row)):
            count += row[c] <= limit
        if count:
            word, bit = vetoes[neuron // 64], np.uint64(1) << np.uint64(neuron % 64)
            for c in range(len(row)):
                word[c] |= bit if row[c] <= limit else np.uint64(0)
            for c in range(len(row)):
                weight = row[c]
                highest[c] = weight if weight > highest[c] else highest[c]
                lowest[c] = weight if weight < lowest[c] else lowest[c]
                weakest[c] = weight if (weight <= limit) & (weight > weakest[c]) else weakest[c]


@kernel
def _unvetoed(inputs: Array, bounds: Array, columns: Array, vetoes: Array, covered: Array) -> Array:
    """The bits of the covered neurons that no veto silences at some position."""
    highest, lowest, weakest = bounds[0], bounds[1], bounds[2]
    found, silent = np.zeros_like(covered), np.zeros_like(covered)
    for position in range(len(inputs)):
        row, ceiling = inputs[position], 0.0
        for c in range(len(row)):
            ceiling += row[c] * (highest[c] if row[c] > 0 else lowest[c])
        for at in range(len(columns)):
            if ceiling + weakest[columns[at]] * row[columns[at]] <= SILENT_GATE:
                for word in range(len(silent)):
                    silent[word] |= vetoes[at, word]
        for word in range(len(silent)):
            found[word], silent[word] = found[word] | covered[word] & ~silent[word], 0
    return found


def _members(bits: Array) -> Array:
    return np.flatnonzero(np.unpackbits(bits.astype("<u8").view(np.uint8), bitorder="little").view(bool))


class Screen:
    """The neurons of one gate matrix, as those that the bound covers and the `rest`."""

    def __init__(self, gate: Array) -> None:
        neurons, width = gate.shape
        vetoes = np.zeros((-(-neurons // 64), width), np.uint64)
        highest, lowest, weakest = self._bounds = np.zeros((3, width), gate.dtype)
        weakest[:] = -np.inf
        _survey(np.ascontiguousarray(gate), vetoes, highest, lowest, weakest)
        self._columns = np.flatnonzero(np.isfinite(weakest))
        self._vetoes = np.ascontiguousarray(vetoes.T[self._columns])
        self._covered = np.bitwise_or.reduce(vetoes, axis=1)
        self.rest = np.delete(np.arange(neurons), _members(self._covered))

    def candidates(self, inputs: Array) -> Array:
        """The covered neurons whose gate may be above SILENT_GATE for some row of `inputs`."""
        if not len(self._columns):
            return self.rest[:0]
        inputs = np.require(inputs, requirements=["C", "W"])
        return _members(_unvetoed(inputs, self._bounds, self._columns, self._vetoes, self._covered))
