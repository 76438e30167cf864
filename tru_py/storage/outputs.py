"""Writing a file so that a failure leaves the old one intact, and no file of another kind is lost."""

import os
import re
import secrets
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tru_py.core.aliases import PathLike
from tru_py.core.errors import TruError


@dataclass(frozen=True)
class FileKind:
    name: str
    signature: bytes  # a regular expression for the file's first bytes
    private: bool = False  # whether only its owner may read it


GGUF = FileKind("a GGUF model", rb"GGUF[\x01-\x1f]\0\0\0")
PAGE = FileKind("a page of tru inspect", rb"(?s)<!doctype html>.*<title>tru inspect</title>")
PLOT = FileKind("a PNG picture", rb"\x89PNG")
CHECKPOINT = FileKind("a checkpoint", rb'(?s).{8}\{"')
EXPORTED_WEIGHTS = FileKind("the weights that tru export wrote", rb'(?s).{8}\{.*"writer":"tru export"')
SETTINGS = FileKind("a JSON object", rb"\s*\{")
SUGGESTIONS = FileKind(
    "a list of suggestions",
    rb'source,rank,target,(probability|similarity)(,title)?(,why)?\r?\n|\[\{"source": .*"walk": ',
)
HISTORIES = FileKind("a file of histories that tru wrote", rb"tru histories (\d{1,9})\n", private=True)
VECTORS = FileKind("a file of vectors", rb"PAR1|\d+ \d+\n")
_HEAD = 1 << 16  # bytes


def _check_kind(output: PathLike, kind: FileKind) -> None:
    if os.path.isfile(output):
        with open(output, "rb") as file:
            head = file.read(_HEAD)
        if head and not re.match(kind.signature, head):
            raise TruError(f"cannot write {output}: it exists and is not {kind.name}; name another output")


def check_output(output: PathLike, kind: FileKind, inputs: Iterable[object] = ()) -> None:
    """Refuse, before any work, an output that cannot be written, is an input, or is of another kind."""
    target = Path(output).resolve()
    if target.exists() and not target.is_file():
        raise TruError(f"cannot write {output}: it is not a regular file")
    if not target.parent.is_dir():
        raise TruError(f"cannot write {output}: its folder does not exist")
    if not os.access(target.parent, os.W_OK) or (target.exists() and not os.access(target, os.W_OK)):
        raise TruError(f"cannot write {output}: permission denied")
    for source in inputs:
        named = isinstance(source, str | os.PathLike) and os.path.exists(source)
        if named and target.exists() and target.samefile(source):  # type: ignore[arg-type]
            raise TruError(f"cannot write {output}: it is also an input")
    _check_kind(output, kind)


@contextmanager
def replacing(output: PathLike, kind: FileKind) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `output` when the block ends without an error."""
    target = Path(output).resolve()
    scratch = target.with_name(f".{secrets.token_hex(6)}.partial{target.suffix}")
    kept = 0o600 if kind.private else target.stat().st_mode if target.exists() else None
    try:
        scratch.touch(0o666 if kept is None else 0o600, exist_ok=False)
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        _check_kind(output, kind)
        if kept is not None:
            scratch.chmod(kept)
        scratch.replace(target)
    except OSError as error:
        raise TruError(f"cannot write {output}: {error.strerror or 'the disk is full'}") from error
    finally:
        if scratch.exists():
            scratch.unlink()


def beside(model: PathLike) -> str:
    """The file of a model's histories. It lies beside the model itself, and not beside a link to it."""
    return (os.path.realpath(model) if os.path.islink(model) else os.fspath(model)) + ".histories"


def writing_beside(model: PathLike, always: bool = False) -> AbstractContextManager[Any]:
    """One writer of a model's histories at a time. The lock's file exists once rows have been added."""
    path = Path(beside(model))
    lock = path.with_name(f".{path.name}.lock")
    if not (always or lock.exists()):
        return nullcontext()
    from filelock import FileLock

    return FileLock(lock)


def remove_histories(model: PathLike) -> None:
    """They belong to the model that was at this path. Release 0.1.0 kept them beside a link to it."""
    for path in {beside(model), f"{model}.histories"}:
        with suppress(TruError):
            if os.path.isfile(path) and not os.path.islink(path):
                _check_kind(path, HISTORIES)
                os.remove(path)


@contextmanager
def output_folder(output: PathLike) -> Iterator[Path]:
    """Yield the folder. One that was made here is removed again if it stays empty."""
    folder = Path(output)
    try:
        if is_new := not folder.is_dir():
            folder.mkdir()
    except OSError as error:
        cause = "it exists and is not a folder" if isinstance(error, FileExistsError) else error.strerror
        raise TruError(f"cannot write {output}: {cause}") from error
    try:
        yield folder
    finally:
        if is_new:
            with suppress(OSError):
                folder.rmdir()
