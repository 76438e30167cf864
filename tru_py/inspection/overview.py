"""`tru inspect`: what a model is made of, and what it makes of a prompt."""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

from tru_py.certification.report import Report
from tru_py.certification.verify import examine
from tru_py.core.aliases import PathLike
from tru_py.core.anatomy import Anatomy
from tru_py.core.errors import TruError
from tru_py.inspection.explanation import Explanation, explain
from tru_py.storage.outputs import PAGE, check_output, replacing
from tru_py.storage.parser import read_container


@dataclass(frozen=True)
class Inspection:
    shape: Mapping[str, int]
    anatomy: Anatomy
    report: Report
    certificate: Mapping[str, Any]  # as it is stored
    explanation: Explanation | None


def inspect(
    model: PathLike, *, prompt: str | None = None, top: int = 5, html: PathLike | None = None
) -> Inspection:
    """Look into the GGUF file `model`. With `html`, also write the result there as one page."""
    if html is not None:
        check_output(html, PAGE, [model])
        if not find_spec("plotly"):
            raise TruError('--html needs Plotly; install tru with its "html" extra')
    report, subject = examine(read_container(model), model)
    if subject is None:
        raise TruError(next(check.note for check in report.checks if check.predicate == "loading"))
    loaded = subject.model
    explanation = None if prompt is None else explain(loaded, prompt, top)
    found = Inspection(loaded.shape(), loaded.anatomy, report, subject.certificate.model_dump(), explanation)
    if html is not None:
        from tru_py.inspection.page import page

        text = page(found, subject)
        with replacing(html, PAGE) as scratch:
            scratch.write_text(text, encoding="utf-8")
    return found
