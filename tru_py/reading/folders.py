"""Which files below a folder are read. A model memorises its input, so what is in doubt stays out."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

from dulwich.ignore import IgnoreFilter, Pattern, read_ignore_patterns

from tru_py.core.errors import TruError
from tru_py.reading.sources import encoding_of

_ANY_NAME = "\x01"  # only a wildcard matches it


@dataclass(frozen=True)
class Selection:
    """Patterns have the syntax of .gitignore, and are relative to the folder that was named."""

    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    no_ignore: bool = False


@dataclass(frozen=True)
class _Rule:
    folder: Path  # where the pattern is anchored
    pattern: Pattern

    def matches(self, path: Path, is_folder: bool) -> bool:
        return self.pattern.matches(os.fsencode(path.relative_to(self.folder).as_posix()), is_folder)


def _rules(folder: Path, patterns: Iterable[bytes]) -> list[_Rule]:
    return [_Rule(folder, pattern) for pattern in IgnoreFilter(patterns).patterns]


def _file_rules(folder: Path, name: str = ".gitignore") -> list[_Rule]:
    if not (folder / name).is_file():
        return []
    data = (folder / name).read_bytes()  # PowerShell writes it in UTF-16, which git itself would not honour
    text = data.decode(encoding_of(data), "surrogateescape").removeprefix("\ufeff").replace("\0", "")
    return _rules(folder, read_ignore_patterns(BytesIO(os.fsencode(text))))


def _own_rules(folder: Path) -> list[_Rule]:
    return _file_rules(folder, ".git/info/exclude") + _file_rules(folder)


def _inherited_rules(folder: Path) -> list[_Rule]:
    """Those of the folders above, up to the repository's root, less any that would hide all of `folder`."""
    rules: list[_Rule] = []
    for below, parent in zip((folder, *folder.parents), folder.parents, strict=False):
        if (below / ".git").exists():
            break
        rules = _own_rules(parent) + rules
    return [rule for rule in rules if not rule.matches(folder / _ANY_NAME, False)]


def _selects(rules: list[_Rule], path: Path, is_folder: bool) -> bool:
    """As in git, the last rule that matches decides."""
    return next((rule.pattern.is_exclude for rule in reversed(rules) if rule.matches(path, is_folder)), False)


def _walk(root: Path, selection: Selection) -> Iterator[tuple[Path, str | None]]:
    """Each file, and each folder that is not entered, with the reason for skipping it or None."""
    include, exclude = (_rules(root, map(os.fsencode, p)) for p in (selection.include, selection.exclude))
    waiting = [(root, [] if selection.no_ignore else _inherited_rules(root), not include)]
    while waiting:
        folder, ignore, all_included = waiting.pop()
        ignore = ignore if selection.no_ignore else ignore + _own_rules(folder)
        for entry in list(os.scandir(folder)):
            path, is_folder = Path(entry.path), entry.is_dir(follow_symlinks=False)
            included = all_included or _selects(include, path, is_folder)
            if entry.name.startswith("."):
                yield path, "hidden item"
            elif _selects(ignore, path, is_folder):
                yield path, "ignored item"
            elif _selects(exclude, path, is_folder) or not (included or is_folder):
                yield path, "excluded item"
            elif is_folder:
                waiting.append((path, ignore, included))
            else:
                yield path, None if entry.is_symlink() or entry.is_file() else "special file"


def files_below(folder: Path, selection: Selection) -> tuple[list[Path], dict[str, str]]:
    """The files to read, and what was skipped. A link is read only if its target is one of those files."""
    root = folder.resolve()
    try:
        reasons = dict(sorted(_walk(root, selection)))
    except OSError as error:
        raise TruError(f"cannot read {error.filename}: {error.strerror}") from error
    links = {path for path, reason in reasons.items() if reason is None and path.is_symlink()}
    files = {path for path, reason in reasons.items() if reason is None} - links
    reasons |= {link: "symbolic link" for link in links if Path(os.path.realpath(link)) not in files}
    shown = {folder / path.relative_to(root): reason for path, reason in reasons.items()}
    skipped = {str(path): reason for path, reason in shown.items() if reason}
    return [path for path, reason in shown.items() if reason is None], skipped
