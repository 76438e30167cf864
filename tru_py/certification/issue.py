"""Issuing a certificate."""

from tru_py.compiled import Compiled
from tru_py.options import Options
from tru_py.reading.request import Input
from tru_py.storage.container import Container
from tru_py.storage.llama import encode


def certified(compiled: Compiled, read: Input, options: Options) -> Container:
    return encode(compiled.model)
