import contextlib
import struct
from dataclasses import replace
from types import SimpleNamespace

import gguf
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from models import random_model

from tru_py import TruError, load
from tru_py.storage import parser
from tru_py.storage.container import write_container
from tru_py.storage.llama import encode, overhead
from tru_py.storage.tensors import Tensor


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    path = tmp_path_factory.mktemp("storage") / "model.gguf"
    write_container(encode(random_model()), path)
    return path


def test_a_model_survives_its_file(written):
    model, read = random_model(), load(written)
    assert read.shape() == model.shape()
    np.testing.assert_array_equal(read.blocks[1].down, model.blocks[1].down)
    assert written.stat().st_size <= 4 * model.parameters + overhead(model.vocabulary)


def test_on_windows_a_model_keeps_no_hold_on_its_file(tmp_path, monkeypatch):
    monkeypatch.setattr(parser, "sys", SimpleNamespace(platform="win32"))
    write_container(encode(model := random_model()), path := tmp_path / "m.gguf")
    read = load(path)
    with path.open("r+b") as file:
        file.write(bytes(path.stat().st_size))
    np.testing.assert_array_equal(read.embedding, model.embedding)


@pytest.mark.parametrize(("storage", "error"), [("f16", 1e-3), ("q8_0", 4e-3)])
def test_stored_types_are_those_of_the_gguf_package(tmp_path, storage, error):
    model = replace(random_model(), storage={"embedding": storage})
    write_container(encode(model), tmp_path / "m.gguf")
    theirs = gguf.GGUFReader(tmp_path / "m.gguf").tensors[0]
    read = load(tmp_path / "m.gguf")
    assert read.storage == model.storage
    np.testing.assert_array_equal(read.embedding, gguf.dequantize(theirs.data, theirs.tensor_type))
    np.testing.assert_allclose(read.embedding, model.embedding, atol=error)


@pytest.mark.parametrize("storage", ["f32", "f16", "q8_0"])
def test_a_nan_is_seen_in_every_type(storage):
    values = np.ones((2, 32), np.float32)
    assert Tensor.of(values, storage).is_finite()
    values[1, 7] = np.nan
    assert not Tensor.of(values, storage).is_finite()


@pytest.mark.parametrize("kept", [0.001, 0.01, 0.5, 0.999])
def test_a_truncated_file_is_named_as_such(written, tmp_path, kept):
    data = written.read_bytes()
    (tmp_path / "cut.gguf").write_bytes(data[: int(len(data) * kept)])
    with pytest.raises(TruError, match="truncated"):
        load(tmp_path / "cut.gguf")


@pytest.mark.parametrize(
    "body",
    [
        struct.pack("<QQ", 2**60, 0),
        struct.pack("<QQQ", 0, 1, 2**60),
        struct.pack("<QQQ1sIIQ", 0, 1, 1, b"k", 9, 8, 2**60),
        struct.pack("<QQQ1sIIQ", 0, 1, 1, b"k", 9, 6, 2**60),
        struct.pack("<QQQ1sIQQIQ", 1, 0, 1, b"t", 2, 2**40, 2**40, 0, 0),
    ],
)
def test_absurd_sizes_are_refused(tmp_path, body):
    (tmp_path / "huge.gguf").write_bytes(b"GGUF" + struct.pack("<I", 3) + body)
    with pytest.raises(TruError, match="declares"):
        load(tmp_path / "huge.gguf")


@settings(max_examples=300)
@given(st.lists(st.tuples(st.integers(0, 2600), st.integers(0, 255)), min_size=1, max_size=3))
def test_a_damaged_header_loads_or_is_refused_plainly(written, edits):
    data = bytearray(written.read_bytes())
    for at, byte in edits:
        data[at] = byte
    path = written.with_name("damaged.gguf")
    path.write_bytes(data)
    with contextlib.suppress(TruError):
        assert load(path).width == 32
