"""The kinds of input and of model, each with its reader, recipes, probes and evaluation."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any


def _lazy(name: str) -> Callable[..., Any]:
    """A function that is imported when it is called, so that text never loads what tables need."""
    return lambda *arguments: resolve_name(f"tru_py.{name}")(*arguments)


@dataclass(frozen=True)
class Kind:
    read: Callable[..., Any]  # its files or tables, a Reading and perhaps a vocabulary, to an Input
    recipes: Mapping[str, Callable[..., Any]]  # the data and Options to a Compiled
    probes: Callable[..., Any]  # the data to a ProbeSample
    rescore: Callable[..., Any]  # a model and data in its tokens, to Scores


def _kind(read: str, probes: str, rescore: str, **recipes: str) -> Kind:
    return Kind(
        _lazy(f"reading.{read}"),
        {name: _lazy(f"passes.{home}") for name, home in recipes.items()},
        _lazy(f"certification.probe_sampling:{probes}"),
        _lazy(f"metrics.{rescore}"),
    )


KINDS = {
    "text": _kind(
        "text:read_text",
        "corpus_probes",
        "text:rescore_text",
        predictive="text.recipe:compile_text",
        recall="text.recall:compile_recall",
        ct0="ct0.recipe:compile_stream",
    ),
    "links": _kind(
        "links:read_links",
        "link_probes",
        "links:rescore_links",
        predictive="links.recipe:compile_links",
        ct0="ct0.recipe:compile_graph",
    ),
    "walks": _kind(
        "walks:read_walks",
        "corpus_probes",
        "walks:rescore_walks",
        predictive="text.recipe:compile_walks",
        ct0="ct0.recipe:compile_stream",
    ),
    "histories": _kind(
        "histories:read_histories",
        "history_probes",
        "histories:rescore_histories",
        predictive="histories.recipe:compile_histories",
        ct0="ct0.recipe:compile_histories",
    ),
}
