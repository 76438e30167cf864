"""Paths: the nodes within three steps of a source, and how strongly each kind of path leads to them.

Each step follows only a node's strongest edges, so the cost is linear in the links, whatever the hubs.
"""

from dataclasses import dataclass

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.simd import add_eight
from tru_py.core.threads import kernel, subkernel
from tru_py.passes.links.history import FAST, MEDIUM, SLOW, EdgeHistory

# The kinds of step that make each kind of path. The first two steps alone make a path too.
KINDS = (
    ("either", "either", "either"),
    ("out", "in", "out"),
    ("out", "out", "out"),
    ("in", "out", "in"),
    ("in", "in", "out"),
    ("lately", "lately", "lately"),
    ("ever", "ever", "ever"),
    ("any", "rare", "ever"),
)
_KINDS = len(KINDS)  # eight, which one vector holds
RELAYS = 48  # the nodes, two steps away, from which a third step is taken
MAX_FAN = 192
STEP_BUDGET = 2**26


@dataclass(frozen=True, eq=False)
class Steps:
    """Each node's strongest edges, strongest first."""

    starts: Array
    ends: Array
    weights: Array  # (3, steps, kinds): as the first, second and third step of each kind of path
    appeal: Array  # (tokens,): which of two equally near nodes to keep


@dataclass(frozen=True, eq=False)
class Cells:
    """Pairs of a source and a target."""

    rows: Array  # (cells,): the source's place in the list of sources
    targets: Array
    edges: Array  # the pair's edge in the history, or -1
    paths: Array  # (cells, 2 · kinds): two steps, then three


def _fan(degrees: Array) -> int:
    fan = MAX_FAN
    while fan > 8 and np.sum(degrees * np.minimum(degrees, fan), dtype=float) > STEP_BUDGET:
        fan //= 2
    return fan


def steps(past: EdgeHistory) -> Steps:
    owners, both = past.owners, past.sent + past.received
    strength = np.sqrt(both[:, MEDIUM]) + 0.1 * np.sqrt(both[:, SLOW])
    order = np.argsort(owners + 1 / (2 + strength.astype(float)), kind="stable")
    fan = _fan(past.degrees)
    kept = order[np.arange(len(order)) - past.starts[owners] < fan]

    def shares(values: Array) -> Array:
        return values[kept] / (past.total(values) + 0.5)[owners[kept]]

    kinds = {
        "either": shares(strength),
        "out": shares(np.sqrt(past.sent[:, MEDIUM]) + 0.1 * np.sqrt(past.sent[:, SLOW])),
        "in": shares(np.sqrt(past.received[:, MEDIUM]) + 0.1 * np.sqrt(past.received[:, SLOW])),
        "lately": shares(np.sqrt(both[:, FAST])),
        "ever": shares(np.log1p(both[:, SLOW])),
        "any": 1,
        "rare": 1 / np.log(past.degrees[owners[kept]] + 2),
    }
    weights = np.empty((3, len(kept), _KINDS), np.float32)
    for kind, names in enumerate(KINDS):
        for place, name in enumerate(names):
            weights[place, :, kind] = kinds[name]
    starts = np.append(0, np.cumsum(np.minimum(past.degrees, fan)))
    return Steps(starts, past.ends[kept], weights, (past.total(strength) + 0.5) ** -0.25)


@subkernel
def _threshold(values: Array, count: int, keep: int) -> float:
    """A value that at most `keep` of the first `count` values exceed, by bisection."""
    if count <= keep:
        return 0.0
    low, high = 1e-12, 16.0
    for _ in range(14):
        middle, above = (low * high) ** 0.5, 0
        for i in range(count):
            above += values[i] > np.float32(middle)
        low, high = (middle, high) if above > keep else (low, middle)
    return high


@subkernel
def _spread(
    step: Array, amounts: Array, first: int, last: int, ends: Array, sums: Array, half: int, slots: Array,
    met: Array, count: int,
) -> int:  # fmt: skip
    """Add `amounts` times each of the steps first..last to the sums of the node that it reaches."""
    for at in range(np.uint64(first), np.uint64(last)):
        end = np.uint32(ends[at])
        is_new = slots[end] < 0
        slot = slots[end] = count if is_new else slots[end]
        met[np.uint64(count)], count = end, count + is_new
        add_eight(sums, np.uint64(slot), half, amounts, step, at)
    return count


@kernel
def _explore(
    sources: Array, quotas: Array, edge_starts: Array, edge_ends: Array, starts: Array, ends: Array,
    weights: Array, appeal: Array, slots: Array, met: Array, sums: Array, merits: Array, found: Array,
    paths: Array,
) -> int:  # fmt: skip
    cells = 0
    for row in range(len(sources)):
        source = sources[row]
        degree = edge_starts[source + 1] - edge_starts[source]
        for slot in range(degree + 1):  # the neighbours, then the source itself
            met[slot] = edge_ends[edge_starts[source] + slot] if slot < degree else source
            slots[met[slot]] = slot
        count = degree + 1
        for at in range(starts[source], starts[source + 1] if quotas[row] else 0):
            first, last = starts[ends[at]], starts[ends[at] + 1]
            count = _spread(
                weights[1], weights[0, at], first, last, ends, sums, np.int64(0), slots, met, count
            )
        for slot in range(count):
            merits[slot] = (sums[slot, 0] + sums[slot, 1]) * appeal[met[slot]] ** 2 * (slot != degree)
        floor = _threshold(merits, count, min(RELAYS, quotas[row]))
        for slot in range(count):
            if merits[slot] > floor:
                first = starts[met[slot]]
                last = min(starts[met[slot] + 1], first + quotas[row])
                count = _spread(
                    weights[2], sums[slot], first, last, ends, sums, np.int64(_KINDS), slots, met, count
                )
        for slot in range(count):
            near = sums[slot, 0] + sums[slot, 5] + 2 * (sums[slot, _KINDS] + sums[slot, _KINDS + 1])
            merits[slot] = near * (slot > degree)
        floor = _threshold(merits, count, quotas[row])
        for slot in range(count):
            if slot < degree or (merits[slot] > floor and slot > degree):
                found[0, cells], found[1, cells] = row, met[slot]
                found[2, cells] = edge_starts[source] + slot if slot < degree else -1
                for kind in range(2 * _KINDS):
                    paths[cells, kind] = sums[slot, kind]
                cells += 1
            slots[met[slot]] = -1
            for kind in range(2 * _KINDS):
                sums[slot, kind] = 0
    return cells


def explore(past: EdgeHistory, near: Steps, sources: Array, quotas: Array) -> Cells:
    """For each source, its neighbours and up to its quota of the nearest other nodes."""
    tokens, degrees = len(near.appeal), past.degrees[sources]
    reach = min(tokens, int(degrees.max(initial=0)) + 1 + MAX_FAN * (MAX_FAN + RELAYS))
    room = int(degrees.sum() + quotas.sum())
    found, paths = np.empty((3, room), np.int32), np.empty((room, 2 * _KINDS), np.float32)
    scratch = (
        np.empty(reach + 1, np.int32),
        np.zeros((reach, 2 * _KINDS), np.float32),
        np.empty(reach, np.float32),
    )
    cells = _explore(
        sources.astype(np.int64), quotas.astype(np.int64), past.starts, past.ends, near.starts, near.ends,
        near.weights, near.appeal, np.full(tokens, -1, np.int32), *scratch, found, paths,
    )  # fmt: skip
    return Cells(found[0, :cells], found[1, :cells], found[2, :cells], paths[:cells])
