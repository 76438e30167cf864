"""What git lists of a folder in a repository. Only git knows all of its rules, settings and tracked files."""

import os
import subprocess
from pathlib import Path
from unicodedata import normalize

from tru_py.core.errors import TruError

# A repository's own settings could otherwise name a program for git to run.
_LIST = ("git", "-c", "core.fsmonitor=false", "ls-files", "-z", "--cached", "--others", "--exclude-standard")
_OF_HOOKS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")  # they would point at another repository


def is_repository(folder: Path) -> bool:
    return (folder / ".git").is_file() or (folder / ".git" / "HEAD").exists()


def spelled(path: Path | str) -> str:
    """On macOS, git composes the accents that the file system keeps apart."""
    return normalize("NFC", str(path))


def listed_by_git(folder: Path) -> set[str]:
    """The files below `folder` that git tracks or would add, and the folders that hold them."""
    environment = {name: value for name, value in os.environ.items() if name not in _OF_HOOKS}
    try:
        listing = subprocess.run(_LIST, cwd=folder, env=environment, capture_output=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError) as error:
        cause = os.fsdecode(getattr(error, "stderr", b"git is not installed")).partition("\n")[0]
        raise TruError(
            f"cannot ask git what it ignores in {folder} ({cause}); --no-ignore reads all"
        ) from error
    files = [Path(os.fsdecode(name)) for name in listing.split(b"\0") if name]
    return {spelled(folder / path) for path in {above for file in files for above in (file, *file.parents)}}
