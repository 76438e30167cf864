"""No command replaces a file of another kind than it writes."""

import pytest
from certified import input_file, model_file
from click.testing import CliRunner
from prose import saved

from tru_py import TruError
from tru_py.cli.main import tru
from tru_py.storage.outputs import GGUF, replacing

COMMANDS = {
    "compile": lambda: ["compile", input_file("text"), "--recipe", "ct0", "-o"],
    "eval links": lambda: ["eval", "links", input_file("links"), "--recipe", "ct0", "-o"],
    "eval walks": lambda: ["eval", "walks", input_file("links"), "--recipe", "ct0", "-o"],
    "suggest": lambda: ["suggest", model_file("ct0", "links"), "--all", "-o"],
    "suggest as JSON": lambda: ["suggest", model_file("ct0", "links"), "--all", "--json", "-o"],
    "inspect": lambda: ["inspect", model_file("ct0", "links"), "--html"],
    "train": lambda: ["train", input_file("text"), "--steps", "0", "--preset", "tiny", "-o"],
}
OTHERS = [
    "GGUF is a format.\n",
    "source,target\na,b\n",
    "<!doctype html><title>Mine</title>",
    '[{"source": "a"}]',
]


def run(command, output):
    return CliRunner().invoke(tru, list(map(str, [*COMMANDS[command](), output])))


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_replaces_its_own_output_and_no_other_file(command, tmp_path):
    for content in OTHERS:
        done = run(command, output := saved(tmp_path / "output", content))
        assert done.exit_code == 2 and "it exists and is not" in done.stderr
        assert output.read_text() == content
    output.write_bytes(b"")
    assert [run(command, output).exit_code for _ in range(2)] == [0, 0]


def test_training_keeps_a_file_that_has_its_plots_name(tmp_path):
    notes = saved(tmp_path / "m.loss.png", "notes")
    assert run("train", tmp_path / "m.gguf").exit_code == 2
    assert list(tmp_path.iterdir()) == [notes]


def test_a_file_that_appears_during_the_work_is_kept(tmp_path):
    with pytest.raises(TruError, match="not a GGUF"), replacing(tmp_path / "m.gguf", GGUF) as scratch:
        scratch.write_bytes(b"GGUF")
        notes = saved(tmp_path / "m.gguf", "notes")
    assert notes.read_text() == "notes" and list(tmp_path.iterdir()) == [notes]
