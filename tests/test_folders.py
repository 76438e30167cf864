"""What a folder gives away, and what it keeps."""

import os
import subprocess
import tempfile
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from prose import prose, saved

import tru_py
from tru_py.cli.main import tru
from tru_py.reading.folders import Selection, files_below


def names(folder, **selection):
    return [path.relative_to(folder).as_posix() for path in files_below(folder, Selection(**selection))[0]]


@pytest.fixture
def project(tmp_path):
    for name, content in {
        "outside.txt": "outsidesecret\n",
        "project/.git/info/exclude": "local.txt\n",
        "project/.gitignore": "\ufeffsecrets.yaml\r\nnode_modules/\r\n*.log\r\ndata/*\r\n",
        "project/README.md": prose(5),
        "project/local.txt": "localsecret\n",
        "project/secrets.yaml": "password: hunter2\n",
        "project/node_modules/left/index.js": "module\n",
        "project/data/rows.txt": "rows\n",
        "project/data/secrets.yaml": "password: hunter2\n",
        "project/src/.gitignore": "!kept.log\n/built.py\n",
        "project/src/built.py": "built\n",
        "project/src/kept.log": "kept\n",
        "project/src/main.py": "main\n",
        "project/src/secrets.yaml": "password: hunter2\n",
    }.items():
        saved(tmp_path / name, content)
    for link, target in {"out": "../outside.txt", "alias": "secrets.yaml", "same": "src/main.py"}.items():
        (tmp_path / "project" / link).symlink_to(target)
    return tmp_path / "project"


def test_ignored_files_and_links_stay_out_of_the_model_and_are_named(project, tmp_path):
    summary = tru_py.compile(project, tmp_path / "m.gguf", tokenizer="word")
    stored = (tmp_path / "m.gguf").read_bytes()
    assert names(project) == ["README.md", "same", "src/kept.log", "src/main.py"]
    assert b"hunter2" not in stored and b"secret" not in stored and b"kept" in stored
    assert f"skipped 2 symbolic links: {project / 'alias'}, {project / 'out'}" in summary.notes
    assert any(note.startswith("skipped 7 ignored items: ") for note in summary.notes)


def test_a_named_folder_is_read_under_the_other_rules_above_it(project):
    assert names(project / "src") == ["kept.log", "main.py"]
    assert names(project / "data") == ["rows.txt"]
    assert names(project / "node_modules") == ["left/index.js"]


def test_rules_above_the_repository_do_not_apply(project):
    saved(project.parent / ".gitignore", "*.md\n")
    assert "README.md" in names(project)


def test_include_and_exclude_never_bring_back_an_ignored_file(project):
    assert names(project, include=("*.yaml", "*.md")) == ["README.md"]
    assert names(project, include=("src/",), exclude=("*.log",)) == ["src/main.py"]
    assert names(project, include=("/*.yaml",), no_ignore=True) == ["secrets.yaml"]
    assert "out" not in names(project, no_ignore=True)


def test_the_command_line_takes_the_selection(project, tmp_path):
    options = [
        "--no-ignore",
        "--include",
        "*.yaml",
        "--include",
        "*.md",
        "--exclude",
        "src",
        "--recipe",
        "ct0",
    ]
    done = CliRunner().invoke(tru, ["compile", str(project), "-o", str(tmp_path / "m.gguf"), *options])
    assert done.exit_code == 0 and "3 files in utf-8" in done.stdout


def test_a_pipe_and_a_broken_link_are_skipped(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "broken").symlink_to("broken")
    files, skipped = files_below(tmp_path, Selection())
    assert not files and [item.reason for item in skipped] == ["symbolic link", "special file"]


FILES = ["a.key", "b.txt", "d/a.key", "d/b.txt", "d/e/a.key", "d/e/b.txt", "e/b.txt", "e/d/a.key"]
PATTERNS = [
    "*",
    "*/",
    "*.key",
    "/b.txt",
    "d",
    "e/",
    "d/*",
    "d/**",
    "**/e/b.txt",
    "d/e",
    "[ab].*",
    "b.txt ",
    "#d",
]
RULES = st.lists(
    st.builds(str.__add__, st.sampled_from(["", "", "!"]), st.sampled_from(PATTERNS)), max_size=4
)


@settings(max_examples=60)
@given(RULES, RULES)
def test_the_files_are_those_that_git_would_add(top, below):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name in FILES:
            saved(folder / name, "text")
        saved(folder / ".gitignore", "\n".join(top))
        saved(folder / "d" / ".gitignore", "\n".join(below))
        subprocess.run(["git", "init", "-q"], cwd=folder, check=True, capture_output=True)
        listing = ["git", "ls-files", "--others", "--exclude-per-directory=.gitignore"]
        by_git = subprocess.run(listing, cwd=folder, check=True, capture_output=True, text=True).stdout
        assert set(names(folder)) == set(by_git.split()) & set(FILES)
