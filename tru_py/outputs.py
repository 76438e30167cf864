"""Writing a file so that a failure leaves the old one intact."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from tru_py.aliases import PathLike
from tru_py.errors import TruError


def check_output(output: PathLike, inputs: Iterable[object] = ()) -> None:
    """Refuse, before any work, an output that cannot be written or that names one of the inputs."""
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


@contextmanager
def replacing(output: PathLike) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `output` when the block ends without an error."""
    target = Path(output).resolve()
    scratch = target.with_name(f".{secrets.token_hex(6)}.partial{target.suffix}")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        if target.exists():
            scratch.chmod(target.stat().st_mode)
        scratch.replace(target)
    except OSError as error:
        raise TruError(f"cannot write {output}: {error.strerror or 'the disk is full'}") from error
    finally:
        if scratch.exists():
            scratch.unlink()
