"""Text that a program holds in strings. A bare string is always a path."""

from collections.abc import Iterable, Iterator

from tru_py.core.errors import TruError
from tru_py.reading.formats.table import Batch, Table


class Text:
    """One string, or an iterable of strings, as an input. Each string is a document."""

    def __init__(self, documents: str | Iterable[str]) -> None:
        if not isinstance(documents, Iterable) or isinstance(documents, bytes):
            raise TruError(f"expected a string or an iterable of strings, not {type(documents).__name__}")
        self._documents = [documents] if isinstance(documents, str) else documents

    def __iter__(self) -> Iterator[str]:
        for number, document in enumerate(self._documents, 1):
            if not isinstance(document, str):
                raise TruError(f"item {number} of the strings is {type(document).__name__}, not str")
            yield document


def strings_table(text: Text) -> Table:
    """The sample only names the field, so that a generator is read once."""

    def batches() -> Iterator[Batch]:
        return (([number], [{"text": document}]) for number, document in enumerate(text, 1))

    return Table("the strings", "strings", [{"text": ""}], batches, place="item", format="text")
