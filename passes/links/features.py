"""Features: what may foretell a link, read off the history. A link's score is their weighted sum."""

from dataclasses import dataclass

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.links import Links
from tru_py.passes.links.history import FAST, MEDIUM, SLOW, EdgeHistory, history
from tru_py.passes.links.paths import KINDS, Cells, Steps, explore, steps

MAX_QUOTA = 512  # the nodes besides its neighbours that a source scores one by one
LEAST_QUOTA = 4  # whatever the budget, or a large graph would have no paths at all
CELL_BUDGET = 2**22  # over all sources

Features = dict[str, Array]  # named groups, each (cells, features)
_THIRD = len(KINDS)  # where the paths of three steps begin
_MAIN_PATHS = [0, 1, 5, 7, _THIRD, _THIRD + 1]


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A graph at one moment. Features of nodes are centred on the nodes that links are now using."""

    past: EdgeHistory
    near: Steps
    popularity: Array  # (tokens,): each node's share of the recent links, as their target
    activity: Array  # and as their source
    crowd: float  # the effective number of targets
    as_target: Features
    as_source: Array  # (tokens, 3): recent links sent, degree, and time since the last link sent
    quotas: Array  # (tokens,)

    def cells(self, sources: Array) -> Cells:
        return explore(self.past, self.near, sources, self.quotas[sources])


def _log_age(ages: Array) -> Array:
    return np.log(np.minimum(ages, 1) + np.float32(0.001))


def _shares(values: Array, linked: Array) -> Array:
    values = values.astype(np.float64) + 1e-4 * linked + 1e-30
    return values / values.sum()


def _centred(columns: Array, shares: Array) -> Array:
    return (columns - shares.astype(np.float32) @ columns).astype(np.float32, order="C")


def _quotas(activity: Array, linked: Array) -> Array:
    """Active sources get more, since they will be asked more."""
    quotas = np.clip(2 * MAX_QUOTA * np.sqrt(activity / (activity @ activity)), 32, MAX_QUOTA) * linked
    for floor in (16, LEAST_QUOTA):
        if quotas.sum() > CELL_BUDGET:
            quotas[quotas <= 2 * max(floor, 8)] = floor
    return (np.maximum(quotas * min(1, CELL_BUDGET / max(quotas.sum(), 1)), LEAST_QUOTA) * linked).astype(
        np.int64
    )


def snapshot(links: Links) -> Snapshot:
    past = history(links)
    linked = past.degrees > 0
    sent, received = past.total(past.sent), past.total(past.received)
    popularity = _shares(received[:, MEDIUM] + 0.01 * received[:, SLOW], linked)
    activity = _shares(
        4 * sent[:, FAST] + sent[:, MEDIUM] + 0.02 * sent[:, SLOW] + 0.2 * received[:, MEDIUM], linked
    )
    last_sent, last_received = (
        _log_age(past.extreme(np.minimum, ages)) for ages in (past.sent_age, past.received_age)
    )
    degree = np.log1p(past.degrees, dtype=np.float32)
    as_target = {
        "received": np.log(0.1 + received),
        "sent": np.log(0.1 + sent),
        "senders": np.log(0.1 + past.total(np.minimum(past.received[:, FAST:], 1))),
        "receivers": np.log(0.1 + past.total(np.minimum(past.sent[:, FAST:], 1))),
        "ages": np.column_stack(
            [last_sent, last_received, _log_age(past.extreme(np.maximum, past.first_age))]
        ),
        "degree": degree[:, None],
    }
    as_source = _centred(np.column_stack([as_target["sent"][:, MEDIUM], degree, last_sent]), activity) / 2
    as_target = {name: _centred(columns, popularity) for name, columns in as_target.items()}
    crowd = float(np.exp(-popularity @ np.log(popularity)))
    return Snapshot(
        past, steps(past), popularity, activity, crowd, as_target, as_source, _quotas(activity, linked)
    )


def target_features(now: Snapshot, targets: Array) -> Features:
    """What makes a node a likely target of any source: the output prior."""
    return {name: columns.take(targets, axis=0) for name, columns in now.as_target.items()}


def _walks(now: Snapshot, paths: Array) -> Array:
    """The chance that each kind of walk ends on the target, as a multiple of an even chance."""
    scales = np.full(2 * len(KINDS), now.crowd, np.float32)
    scales[_THIRD - 1], scales[-1] = 1, 10  # the last kind counts neighbours, as Adamic-Adar does
    return paths * scales


def path_features(now: Snapshot, sources: Array, targets: Array, paths: Array) -> Features:
    """For pairs that are near each other. All are zero where no path leads."""
    walks, source = _walks(now, paths), now.as_source.take(sources, axis=0)
    logs = np.log1p(walks)
    main = logs[:, _MAIN_PATHS]
    expected = (now.popularity[targets, None] * now.crowd + 0.02).astype(np.float32)
    return {
        "paths": logs,
        "faint paths": np.log1p(10 * walks[:, [0, 5, 6, _THIRD, _THIRD + 1]]),
        "paths over popularity": np.log1p(walks[:, [0, 1, 2, 3, _THIRD, _THIRD + 1]] / expected),
        "paths × source's activity": main * source[:, :1],
        "paths × source's degree": main * source[:, 1:2],
        "paths × target's popularity": main * now.as_target["received"][targets, MEDIUM, None] / 2,
        "paths × target's degree": main * now.as_target["degree"][targets] / 2,
    }


def edge_features(now: Snapshot, sources: Array, targets: Array, paths: Array, edges: Array) -> Features:
    """For pairs with a link either way. Repeats and first answers are weighed apart."""
    past, source, target = now.past, now.as_source.take(sources, axis=0), target_features(now, targets)
    sent, received = past.sent.take(edges, axis=0), past.received.take(edges, axis=0)
    repeat, answer = (
        np.isfinite(ages[edges, None]).astype(np.float32) for ages in (past.sent_age, past.received_age)
    )
    ages = (-_log_age(past.sent_age[edges]), _log_age(past.first_age[edges]))
    forward = np.column_stack([np.log1p(10 * sent), np.log1p(sent[:, MEDIUM:]), *ages]) * repeat
    back = [
        answer,
        np.log1p(10 * received),
        np.log1p(received[:, SLOW:]),
        -_log_age(past.received_age[edges, None]),
    ]
    reverse = np.hstack(back) * answer
    main = np.log1p(_walks(now, paths)[:, _MAIN_PATHS])
    setting = [
        source,
        target["received"][:, [MEDIUM]],
        target["sent"][:, [MEDIUM]],
        target["degree"],
        main[:, :1],
    ]
    lasting = forward[:, [FAST, MEDIUM, SLOW, 6]]
    return {
        "repeat": repeat,
        "repeat × links sent": forward,
        "repeat × links received": reverse * repeat,
        "repeat × source": np.hstack([repeat * source, lasting * source[:, :1], lasting * source[:, 2:]]),
        "repeat × target": repeat * np.hstack(list(target.values())),
        "repeat × paths": repeat * main,
        "answer": reverse * (1 - repeat),
        "answer × setting": np.hstack(setting) * (1 - repeat),
    }
