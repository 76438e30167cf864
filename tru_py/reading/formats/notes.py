"""Markdown notes, as the graph of their wikilinks and relative links."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from unicodedata import normalize
from urllib.parse import unquote

from markdown_it import MarkdownIt

from tru_py.reading.formats.graphs import Edge, edge_table
from tru_py.reading.formats.table import Table
from tru_py.reading.sources.source import Source

_WIKILINK = re.compile(r"\[\[([^\[\]|#^\n]+)[^\[\]\n]*\]\]")
_NOTE = re.compile(r"(?i)\.(md|markdown)$")
_ELSEWHERE = re.compile(
    r"(?i)^[a-z][\w+.-]*:|^//|^$|/$"
)  # an address, a heading of the same note, or a folder
_ATTACHMENT = re.compile(r"(?i)\.(png|jpe?g|gif|svg|webp|pdf|mp[34]|wav|mov|canvas|csv|xlsx|docx|zip)$")


def _mentions(text: str) -> Iterator[tuple[str, bool]]:
    """Each link outside code, and whether it is a wikilink."""
    for token in (token for block in MarkdownIt().parse(text) for token in block.children or ()):
        if token.type == "text":
            yield from ((found.strip(), True) for found in _WIKILINK.findall(token.content))
        elif token.type == "link_open" and not _ELSEWHERE.search(
            to := re.split("[#?]", str(token.attrs["href"]))[0]
        ):
            yield unquote(to), False


def notes_table(sources: list[Source]) -> Table:
    """A note has its file's name, with its folders if another has it too. A link may name a note to come."""
    root = os.path.commonpath([source.path.absolute().parent for source in sources])
    paths = [_NOTE.sub("", normalize("NFC", s.path.absolute().relative_to(root).as_posix())) for s in sources]
    uses = Counter(Path(path).name for path in paths)
    names = {path: path if uses[Path(path).name] > 1 else Path(path).name for path in paths}
    # A wikilink gives any ending of a path, in any case. Of several notes, it means the least deep.
    deepest_first = sorted(paths, key=lambda path: -path.count("/"))
    endings = {p.split("/", cut)[-1].casefold(): p for p in deepest_first for cut in range(p.count("/") + 1)}
    edges: list[Edge] = []
    for source, path in zip(sources, paths, strict=True):
        for mention, is_wikilink in _mentions("".join(source.chunks())):
            target = _NOTE.sub("", normalize("NFC", mention))
            beside = Path(os.path.normpath(Path(path).parent / target)).as_posix()
            if known := endings.get(beside.casefold()) or endings.get(target.casefold().lstrip("/")):
                edges.append((names[path], names[known], {}))
            elif target and (_NOTE.search(mention) or (is_wikilink and not _ATTACHMENT.search(mention))):
                edges.append((names[path], Path(target).name or target, {}))
    return edge_table({name: {} for name in names.values()}, edges, root, "the links of Markdown notes")
