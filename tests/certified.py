"""Small certified models, and ways of altering them."""

import json
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from prose import prose, saved

import tru_py
from tru_py.certification.certificate import CHECKSUM, checksum_of, stored_certificate, with_certificate
from tru_py.certification.digests import digests_of
from tru_py.certification.verify import examine
from tru_py.storage import keys
from tru_py.storage.parser import read_container
from tru_py.storage.tensors import Tensor

_FOLDER = TemporaryDirectory()
_PAIRS = (60 * np.random.default_rng(0).random((700, 2)) ** 2).astype(int)
INPUTS = {
    "text": ("a.txt", prose(40)),
    "links": (
        "g.csv",
        "source,target,time\n" + "".join(f"n {s},n {t},{at}\n" for at, (s, t) in enumerate(_PAIRS)),
    ),
}


def input_file(kind):
    name, content = INPUTS[kind]
    return saved(Path(_FOLDER.name, name), content)


@cache
def model_file(recipe, kind="text"):
    """Shared between tests, so never to be changed."""
    tru_py.compile(input_file(kind), output := Path(_FOLDER.name, f"{recipe}-{kind}.gguf"), recipe=recipe)
    return output


def opened(recipe, kind="text"):
    return read_container(model_file(recipe, kind))


def renewed(container):
    """As a forger would leave it: every digest right."""
    certificate = stored_certificate(container)
    return with_certificate(container, certificate.model_copy(update={"digests": digests_of(container)}))


def with_weights(container, name, change):
    old = container.tensors[name]
    weights = np.array(old.values())
    change(weights)
    return replace(container, tensors={**container.tensors, name: Tensor.of(weights, old.kind.name.lower())})


def with_text(container, text):
    return container.with_entries({keys.CERTIFICATE: text, CHECKSUM: checksum_of(text)})


def with_record(container, change):
    record = json.loads(container.entries[keys.CERTIFICATE])
    change(record)
    return with_text(container, json.dumps(record))


def report_on(container):
    return examine(container, "the model")[0]


def row(report, predicate):
    return next(check for check in report.checks if check.predicate == predicate)
