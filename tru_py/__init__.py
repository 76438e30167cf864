"""tru compiles text or a link graph into a llama-format GGUF, without backpropagation.

Each name loads its module on first use, so `import tru_py` and `tru --help` are instant.
"""

from importlib import import_module

TYPE_CHECKING = False  # `typing` is slow to import, and Ctrl-C is not yet handled here
if TYPE_CHECKING:
    from typing import Any

    from tru_py.certification.verify import certify as certify
    from tru_py.compiler import compile as compile
    from tru_py.core.errors import TruError as TruError
    from tru_py.evaluation.ct0 import evaluate_ct0 as evaluate_ct0
    from tru_py.evaluation.histories import evaluate_histories as evaluate_histories
    from tru_py.evaluation.links import evaluate_links as evaluate_links
    from tru_py.evaluation.pussy import evaluate_pussy as evaluate_pussy
    from tru_py.evaluation.text import evaluate_text as evaluate_text
    from tru_py.evaluation.walks import evaluate_walks as evaluate_walks
    from tru_py.exporting import export as export
    from tru_py.generation import Completer as Completer
    from tru_py.generation import Stream as Stream
    from tru_py.generation import generate as generate
    from tru_py.inspection.overview import inspect as inspect
    from tru_py.reading.formats.strings import Text as Text
    from tru_py.scoring import Scorer as Scorer
    from tru_py.scoring import score as score
    from tru_py.serving.server import serve as serve
    from tru_py.storage.llama import load as load
    from tru_py.suggesting.adding import add as add
    from tru_py.suggesting.answers import Session as Session
    from tru_py.suggesting.embeddings import export_embeddings as export_embeddings
    from tru_py.suggesting.suggester import Suggester as Suggester
    from tru_py.suggesting.suggester import similar as similar
    from tru_py.suggesting.suggester import suggest as suggest
    from tru_py.training.answers import score_answers as score_answers
    from tru_py.training.trainer import train as train

_HOMES = {
    "TruError": "core.errors",
    "compile": "compiler",
    "inspect": "inspection.overview",
    "evaluate_ct0": "evaluation.ct0",
    "certify": "certification.verify",
    "evaluate_histories": "evaluation.histories",
    "evaluate_links": "evaluation.links",
    "evaluate_pussy": "evaluation.pussy",
    "evaluate_walks": "evaluation.walks",
    "Suggester": "suggesting.suggester",
    "similar": "suggesting.suggester",
    "suggest": "suggesting.suggester",
    "add": "suggesting.adding",
    "Session": "suggesting.answers",
    "export_embeddings": "suggesting.embeddings",
    "evaluate_text": "evaluation.text",
    "generate": "generation",
    "Stream": "generation",
    "export": "exporting",
    "Completer": "generation",
    "score": "scoring",
    "Scorer": "scoring",
    "serve": "serving.server",
    "Text": "reading.formats.strings",
    "load": "storage.llama",
    "score_answers": "training.answers",
    "train": "training.trainer",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> "Any":
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
