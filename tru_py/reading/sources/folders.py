"""Which files below a folder are read. A model memorises its input, so what is in doubt stays out."""

import os
from collections.abc import Iterable, Iterator
from io import BytesIO
from pathlib import Path

from dulwich.ignore import IgnoreFilter, Pattern, read_ignore_patterns

from tru_py.core.errors import TruError
from tru_py.reading.request import Reading
from tru_py.reading.sources.git import is_repository, listed_by_git, spelled
from tru_py.reading.sources.source import encoding_of

IGNORED = "ignored item"

Rules = list[tuple[Path, Pattern]]  # each after the folder where it is anchored


def _rules(folder: Path, patterns: Iterable[bytes]) -> Rules:
    return [(folder, pattern) for pattern in IgnoreFilter(patterns).patterns]


def _unknown_to_git(folder: Path, in_repository: bool) -> Rules:
    """A .gitignore outside any repository, or one in UTF-16, which PowerShell writes and git cannot read."""
    data = (folder / ".gitignore").read_bytes() if (folder / ".gitignore").is_file() else b""
    if not data or (in_repository and b"\0" not in data):
        return []
    text = data.decode(encoding_of(data), "surrogateescape").removeprefix("\ufeff").replace("\0", "")
    return _rules(folder, read_ignore_patterns(BytesIO(os.fsencode(text))))


def _selects(rules: Rules, path: Path, is_folder: bool) -> bool:
    """As in git, the last rule that matches decides."""
    for folder, pattern in reversed(rules):
        if pattern.matches(os.fsencode(path.relative_to(folder).as_posix()), is_folder):
            return pattern.is_exclude
    return False


def _walk(root: Path, reading: Reading) -> Iterator[tuple[Path, str | None]]:
    """Each file, and each folder that is not entered, with the reason for skipping it or None."""
    include, exclude = (_rules(root, map(os.fsencode, p)) for p in (reading.include, reading.exclude))
    above = [] if reading.no_ignore or is_repository(root) else list(root.parents)
    above = next((above[at::-1] for at, folder in enumerate(above) if is_repository(folder)), [])
    inherited = [rule for folder in above for rule in _unknown_to_git(folder, True)]
    waiting = [(root, listed_by_git(root) if above else None, inherited, not include)]
    while waiting:
        folder, listed, ignore, all_included = waiting.pop()
        if not reading.no_ignore:
            listed = listed_by_git(folder) if is_repository(folder) else listed
            ignore = ignore + _unknown_to_git(folder, listed is not None)
        for entry in list(os.scandir(folder)):
            path, is_folder = Path(entry.path), entry.is_dir(follow_symlinks=False)
            included = all_included or _selects(include, path, is_folder)
            if entry.name.startswith("."):
                yield path, "hidden item"
            elif _selects(ignore, path, is_folder) or (listed is not None and spelled(path) not in listed):
                yield path, IGNORED
            elif _selects(exclude, path, is_folder) or not (included or is_folder):
                yield path, "excluded item"
            elif is_folder:
                waiting.append((path, listed, ignore, included))
            else:
                yield path, None if entry.is_symlink() or entry.is_file() else "special file"


def files_below(folder: Path, reading: Reading) -> tuple[list[Path], dict[str, str]]:
    """The files to read, and what was skipped. A link is read only if its target is one of those files."""
    root = folder.resolve()
    try:
        reasons = dict(sorted(_walk(root, reading)))
    except OSError as error:
        raise TruError(f"cannot read {error.filename}: {error.strerror}") from error
    links = {path for path, reason in reasons.items() if reason is None and path.is_symlink()}
    files = {path for path, reason in reasons.items() if reason is None} - links
    reasons |= {link: "symbolic link" for link in links if Path(os.path.realpath(link)) not in files}
    shown = {folder / path.relative_to(root): reason for path, reason in reasons.items()}
    skipped = {str(path): reason for path, reason in shown.items() if reason}
    return [path for path, reason in shown.items() if reason is None], skipped
