"""Mix: every source's logits, as a prior that all sources share and a sparse table of lifts over it."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from tru_py.core.aliases import Array
from tru_py.core.threads import each
from tru_py.passes.links.blend import Weights, weighed
from tru_py.passes.links.features import Snapshot, edge_features, path_features
from tru_py.passes.links.history import SLOW

OWN_SHARE = 0.1
_PIECE = 1 << 16  # cells whose features are held at one time
_LIMIT = 30.0  # on a lift, and on the prior's distance from its peak


@dataclass(frozen=True, eq=False)
class LogitTable:
    """logit(s, t) = prior[t] + lifts[s, t] + offsets[s].

    A softmax ignores the offset. It makes a logit the log of the chance of the pair, source included, so that
    the links of different sources compare.
    """

    prior: Array  # (tokens,)
    lifts: csr_array  # (tokens, tokens)
    offsets: Array  # (tokens,)
    totals: Array  # (tokens,): Σ exp(prior + lift) of each row
    activity: Array  # (tokens,): how often each source is expected to be asked
    popularity: Array
    known: Array  # (tokens,): whether a node has any link


def _with_own_links(lifts: Array, rows: Array, odds: Array, total: float, sent: Array) -> Array:
    """Give each source's own links, by weight, another OWN_SHARE of its probability.

    A list with no times names a link once, so the fit learns that none recurs. That is no fact of the graph.
    """
    totals = total + np.bincount(rows, odds * np.expm1(lifts, dtype=np.float64))[rows]
    shares = sent / np.maximum(np.bincount(rows, sent), 1e-30)[rows]
    return np.log(np.exp(lifts) + OWN_SHARE * shares * totals / odds).astype(np.float32)


def _lifts(now: Snapshot, weights: Weights | None, odds: Array, sources: Array) -> tuple[Array, Array, Array]:
    cells = now.cells(sources)
    rows, tied = sources[cells.rows], cells.edges >= 0
    lifts = weighed(path_features(now, rows, cells.targets, cells.paths), weights)
    features = edge_features(now, rows[tied], cells.targets[tied], cells.paths[tied], cells.edges[tied])
    lifts[tied] += weighed(features, weights)
    lifts = np.clip(lifts, -_LIMIT, _LIMIT)
    if not now.past.timed:
        sent = now.past.sent[cells.edges, SLOW] * tied
        lifts = _with_own_links(lifts, cells.rows, odds[cells.targets], odds.sum(), sent)
    return rows.astype(np.int32), cells.targets.copy(), lifts


def logit_table(now: Snapshot, weights: Weights | None) -> LogitTable:
    tokens = len(now.quotas)
    prior = weighed(now.as_target, weights)
    prior = np.maximum(prior - prior.max(), -_LIMIT)
    odds = np.exp(prior, dtype=np.float64)
    sources = np.flatnonzero(now.past.degrees)
    groups = np.cumsum((now.past.degrees + now.quotas)[sources]) // _PIECE
    parts = each(
        lambda some: _lifts(now, weights, odds, some), np.split(sources, np.flatnonzero(np.diff(groups)) + 1)
    )
    rows, targets, lifts = map(np.concatenate, zip(*parts, strict=True))
    totals = odds.sum() + np.bincount(rows, odds[targets] * np.expm1(lifts, dtype=np.float64), tokens)
    offsets = np.log(np.maximum(now.activity, 1e-12) / np.maximum(totals, 1e-9))
    table = csr_array((lifts, targets, np.searchsorted(rows, np.arange(tokens + 1))), shape=(tokens, tokens))
    return LogitTable(
        prior,
        table,
        offsets.astype(np.float32),
        np.maximum(totals, 1e-9),
        now.activity,
        now.popularity,
        now.past.degrees > 0,
    )
