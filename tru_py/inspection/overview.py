"""`tru inspect`: what a model is made of, and what it makes of a prompt."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import Any

from tru_py.certification.report import Report
from tru_py.certification.verify import examine
from tru_py.core.aliases import PathLike
from tru_py.core.anatomy import Anatomy
from tru_py.core.errors import TruError
from tru_py.core.model import Model
from tru_py.inspection.explanation import Explanation, explain
from tru_py.inspection.facts import link_facts, source_facts
from tru_py.inspection.prompts import read_prompt
from tru_py.storage.outputs import PAGE, check_output, replacing
from tru_py.storage.parser import read_container


@dataclass(frozen=True)
class Inspection:
    shape: Mapping[str, int]
    anatomy: Anatomy
    report: Report
    certificate: Mapping[str, Any]  # as it is stored
    explanation: Explanation | None


def _explained(
    model: Model, path: PathLike, text: str, top: int, why: str | None, source: Any
) -> Explanation:
    if source is not None and model.vocabulary.is_of_nodes:
        raise TruError("--source is for a model of text; one of links holds its links")
    prompt = read_prompt(model, path, text)
    found = explain(model, prompt, top, () if why is None else prompt.tokens_named(why))
    token = found.candidates[found.explained].token
    facts = link_facts(prompt, token) if source is None else source_facts(source, prompt, found)
    return replace(found, evidence=(*found.evidence, *facts))


def inspect(
    model: PathLike,
    *,
    prompt: str | None = None,
    top: int = 5,
    why: str | None = None,
    source: Any = None,
    html: PathLike | None = None,
) -> Inspection:
    """Look into the GGUF file `model`. With `html`, also write the result there as one page."""
    if prompt is None and (why is not None or source is not None):
        raise TruError("--why and --source explain a prediction, so they need --prompt")
    if html is not None:
        check_output(html, PAGE, [model, *(source if isinstance(source, list | tuple) else [source])])
        if not find_spec("plotly"):
            raise TruError('--html needs Plotly; install tru with its "html" extra')
    report, subject = examine(read_container(model), model)
    if subject is None:
        raise TruError(next(check.note for check in report.checks if check.predicate == "loading"))
    loaded = subject.model
    explanation = None if prompt is None else _explained(loaded, model, prompt, top, why, source)
    found = Inspection(loaded.shape(), loaded.anatomy, report, subject.certificate.model_dump(), explanation)
    if html is not None:
        from tru_py.inspection.page import page

        text = page(found, subject)
        with replacing(html, PAGE) as scratch:
            scratch.write_text(text, encoding="utf-8")
    return found
