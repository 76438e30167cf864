"""One short reason for each suggestion."""

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.marks import FROM, TO
from tru_py.core.wording import plural
from tru_py.reference.last_position import LastPosition
from tru_py.suggesting.answers import Question, Reason
from tru_py.suggesting.graph import Graph
from tru_py.suggesting.names import Names

LEAST_SHARE = 0.05  # logits; an item that adds less is no reason
POPULAR = "popular"


def by_shares(last: LastPosition, names: Names, question: Question, targets: Array) -> list[Reason | None]:
    """The item of the history that adds most to each logit."""
    if not last.is_summed:
        return [None] * len(targets)
    items, owners = np.unique(question.prompt, return_inverse=True)
    shares = np.zeros((len(items) + 1, len(targets)))
    np.add.at(shares, owners, last.shares(question.prompt, targets))
    found: list[Reason | None] = []
    for target, column in zip(targets, shares.T, strict=True):
        if (share := float(column.max())) < LEAST_SHARE:
            found.append(Reason(POPULAR, "logit"))
            continue
        item = int(items[column.argmax()])
        times = plural(int(np.count_nonzero(question.had == item)), "time")
        text = f"you have had it {times}" if item == target else f"because of {names.shown(item)}"
        found.append(Reason(text, "logit", (names.name(item),), share))
    return found


def _shared(graph: Graph, text: str, nodes: Array) -> Reason:
    """The rarest first, since they say most."""
    rarest = sorted(
        nodes.tolist()[:64],
        key=lambda node: len(graph.known.linked(node, TO)) + len(graph.known.linked(node, FROM)),
    )
    shown = ", ".join(map(graph.names.shown, rarest[:3]))
    return Reason(f"{text}: {shown}" + ", …" * (len(nodes) > 3), "data", graph.names.named(rarest[:3]))


def link_evidence(graph: Graph, nodes: list[int], target: int, of_walks: bool = False) -> list[Reason]:
    """Facts about a link from a source, or from a new node with these neighbours. Strongest first."""
    name, source, theirs = graph.names.shown, nodes[-1], graph.neighbours(target)
    if len(nodes) > 1 and not of_walks:
        shared = np.intersect1d(nodes, theirs)
        return [_shared(graph, "a neighbour of", shared)] if len(shared) else []
    recent = {mark for mark, partner in graph.news.partners(source) if partner == target}
    facts = {
        f"recent contact: {name(source)} linked to it": TO in recent,
        f"recent contact: it linked to {name(source)}": FROM in recent,
        f"{name(source)} has linked to it": TO not in recent and target in graph.known.linked(source, TO),
        f"reverse link: it links to {name(source)}": FROM not in recent
        and target in graph.known.linked(source, FROM),
    }
    found = [Reason(text, "data", (graph.names.name(source),)) for text, holds in facts.items() if holds]
    if len(shared := np.setdiff1d(np.intersect1d(graph.neighbours(source), theirs), [source, target])):
        found.append(_shared(graph, plural(len(shared), "shared neighbour"), shared))
    return found + [Reason("active lately", "data")] * graph.news.is_active(target)


def by_evidence(graph: Graph, question: Question, targets: Array, of_walks: bool) -> list[Reason | None]:
    def reason(target: int) -> Reason:
        fallback = Reason(
            f"no shared neighbour; {plural(len(graph.linked(target, FROM)), 'node')} link to it", "data"
        )
        return next(iter(link_evidence(graph, question.walk.tolist(), target, of_walks)), fallback)

    return list(map(reason, targets.tolist()))
