"""A failed compile says why in one line, and leaves the old output as it was."""

import gzip
import os
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from click.testing import CliRunner
from prose import prose, saved

from tru_py import compiler
from tru_py.cli.main import tru
from tru_py.storage import container
from tru_py.tokenizing import encoding

TRU = [sys.executable, "-c", "from tru_py.cli.start import main; main()"]
TEXT = prose(20)
OLD = b"GGUF\3\0\0\0, the old one"


@pytest.fixture
def output(tmp_path):
    return saved(tmp_path / "out" / "model.gguf", OLD)


def assert_failed(status, stderr, message, output, expected=2):
    [line] = [line for line in stderr.splitlines() if not line.endswith(" s")]  # less any slow stage's time
    assert status == expected and line.startswith("tru: ") and message in line
    assert output.read_bytes() == OLD
    assert list(output.parent.iterdir()) == [output]


def invoke(source, output):
    result = CliRunner().invoke(tru, ["compile", str(source), "-o", str(output), "--recipe", "ct0"])
    return result.exit_code, result.stderr


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", b"", "is empty"),
        ("a.txt", b"\xef\xbb\xbf \r\n", "is empty"),
        ("a.txt", bytes(range(256)) * 9, "is binary"),
        ("a.txt", b"text\n\0\0\0", "line 2 holds a NUL"),
        ("a.txt.gz", gzip.compress(TEXT.encode())[:-40], "truncated or damaged"),
        ("a.txt", (TEXT + "中").encode()[:-1], "is truncated"),
        ("a.txt", TEXT.encode("utf-16")[:-1], "is truncated"),
        ("a.jsonl", b'{"text": "a b"}\n{"text": "c', "line 2: not valid JSON"),
        ("a.txt", None, "no such file"),
    ],
    ids=range(9),
)
def test_bad_input(name, content, message, output, tmp_path):
    if content is not None:
        saved(tmp_path / name, content)
    assert_failed(*invoke(tmp_path / name, output), message, output)


def test_a_folder_without_text(output, tmp_path):
    saved(tmp_path / "notes" / ".hidden", TEXT)
    assert_failed(*invoke(tmp_path / "notes", output), "no text (skipped 1 hidden item: ", output)


def test_an_output_that_cannot_be_written(output, tmp_path, monkeypatch):
    source = saved(tmp_path / "a.txt", TEXT)
    assert_failed(*invoke(source, output.parent), "not a regular file", output)
    assert_failed(*invoke(source, output.parent / "missing" / "a.gguf"), "folder does not exist", output)
    output.chmod(0o444)
    if os.geteuid() == 0:  # permissions do not bind root
        monkeypatch.setattr(os, "access", lambda path, mode: os.stat(path).st_mode & 0o200)
    assert_failed(*invoke(source, output), "permission denied", output)


def test_an_output_that_names_an_input(tmp_path):
    source = saved(tmp_path / "notes" / "a.txt", TEXT)
    (link := tmp_path / "link.gguf").symlink_to(source)
    for given, target in [(source, source), (source, link)]:
        status, stderr = invoke(given, target)
        assert status == 2 and "it is also an input" in stderr
    assert source.read_bytes() == TEXT.encode()


def test_a_scratch_folder_that_cannot_be_written(output, tmp_path, monkeypatch):
    monkeypatch.setattr(encoding, "IN_MEMORY", 100)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    assert_failed(*invoke(saved(tmp_path / "a.txt", TEXT), output), "set TMPDIR", output)


def test_a_disk_that_fills(output, tmp_path):
    source = saved(tmp_path / "a.txt", TEXT)
    assert invoke(source, tmp_path / "whole.gguf")[0] == 0
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    done = subprocess.run(
        [*TRU, "compile", source, "-o", output, "--recipe", "ct0"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1])),
        capture_output=True,
        text=True,
    )
    assert_failed(done.returncode, done.stderr, f"cannot write {output}", output)


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_while_reading(sent, output, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    with subprocess.Popen(
        [*TRU, "compile", "-", "-o", output],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=os.environ | {"TMPDIR": str(scratch)},
        preexec_fn=lambda: signal.signal(sent, signal.SIG_DFL),
    ) as process:
        process.stdin.write(b"word " * 400_000)  # more than a pipe holds, so tru is reading once this returns
        process.send_signal(sent)
        _, stderr = process.communicate(timeout=60)
    assert_failed(process.returncode, stderr.decode(), "interrupted", output, expected=130)
    assert not list(scratch.iterdir())


@pytest.mark.parametrize(("owner", "name"), [(compiler, "run_recipe"), (container, "_header")])
def test_ctrl_c_in_a_later_stage(owner, name, output, tmp_path, monkeypatch):
    monkeypatch.setattr(owner, name, lambda *_: signal.default_int_handler(signal.SIGINT, None))
    assert_failed(*invoke(saved(tmp_path / "a.txt", TEXT), output), "interrupted", output, expected=130)


INTERRUPTS = {
    "plain": "signal.raise_signal(signal.SIGINT)",
    "turned into another error": "try: signal.raise_signal(signal.SIGINT)\n  finally: raise ImportError",
    "lost in a finalizer": "weakref.finalize(set(), signal.raise_signal, signal.SIGINT)",
}


@pytest.mark.parametrize("module", ["click", "numpy"])
@pytest.mark.parametrize("interrupt", INTERRUPTS)
def test_ctrl_c_during_an_import(module, interrupt, output, tmp_path):
    script = (
        "import signal, sys, weakref\n"
        "def hook(event, details):\n"
        f" if event == 'import' and details[0] == {module!r}:\n"
        f"  {INTERRUPTS[interrupt]}\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        f"sys.addaudithook(hook)\n{TRU[-1]}"
    )
    command = [sys.executable, "-c", script, "compile", saved(tmp_path / "a.txt", TEXT), "-o", output]
    done = subprocess.run(command, capture_output=True, text=True)
    assert_failed(done.returncode, done.stderr, "interrupted", output, expected=130)


def test_an_install_with_nowhere_to_keep_a_cache(tmp_path):
    """Permissions do not bind root, so a file stands wherever a cache's folder could be made."""
    root, package = Path(__file__).parents[1], tmp_path / "tru_py"
    for folder, place in [("tru_py", package), ("cli", package / "cli"), ("passes", package / "passes")]:
        shutil.copytree(root / folder, place, ignore=shutil.ignore_patterns("__pycache__"))
    for module in list(package.rglob("__init__.py")):
        module.with_name("__pycache__").touch()
    source = saved(tmp_path / "a.txt", TEXT)
    command = [*TRU, "compile", source, "-o", "copy.gguf", "--recipe", "ct0"]
    nowhere = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(source))
    subprocess.run(command, cwd=tmp_path, env=os.environ | nowhere, check=True)
    assert invoke(source, tmp_path / "usual.gguf")[0] == 0
    assert (tmp_path / "copy.gguf").read_bytes() == (tmp_path / "usual.gguf").read_bytes()
