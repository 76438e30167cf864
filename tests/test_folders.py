"""What a folder gives away, and what it keeps."""

import os
import subprocess
import tempfile
from pathlib import Path

import polars as pl
import pytest
from click.testing import CliRunner
from graphs import triples
from hypothesis import given, settings
from hypothesis import strategies as st
from prose import documents, prose, read, saved, stories

import tru_py
from tru_py.cli.main import tru
from tru_py.reading.request import Reading
from tru_py.reading.sources.folders import files_below


def names(folder, **selection):
    return [path.relative_to(folder).as_posix() for path in files_below(folder, Reading(**selection))[0]]


def git(folder, *words):
    command = ["git", "-c", "user.name=A", "-c", "user.email=a@example.org", *words]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


@pytest.fixture
def project(tmp_path):
    git(tmp_path, "init", "project")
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
    assert any(note.startswith("skipped 6 ignored items: ") for note in summary.notes)


def test_a_named_folder_is_read_under_the_rules_above_it(project):
    assert names(project / "src") == ["kept.log", "main.py"]
    for folder in ("data", "node_modules"):
        with pytest.raises(tru_py.TruError, match=r"nothing to read .* --no-ignore"):
            read(project / folder)
    assert names(project / "node_modules", no_ignore=True) == ["left/index.js"]
    assert documents(read(project / "data" / "rows.txt")) == ["rows\n"]


def test_gits_settings_and_worktrees_are_obeyed(project, tmp_path):
    saved(tmp_path / "rules", "MAIN.py\n")
    git(project, "add", "--force", ".gitignore", "src/built.py")
    git(project, "commit", "-m", "first")
    git(project, "config", "core.excludesFile", tmp_path / "rules")
    assert names(project / "src") == ["built.py", "kept.log", "main.py"]
    git(project, "config", "core.ignorecase", "true")
    assert names(project / "src") == ["built.py", "kept.log"]
    git(project, "worktree", "add", tmp_path / "linked")
    for name in ("local.txt", "new.txt"):
        saved(tmp_path / "linked" / "src" / name, "text")
    assert names(tmp_path / "linked" / "src") == ["built.py", "new.txt"]
    assert [name for name in names(tmp_path) if "local" in name or "secrets" in name] == []


def test_without_git_a_repository_is_not_read_by_guess(project, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(tru_py.TruError, match=r"git is not installed.* --no-ignore"):
        names(project / "src")


def test_outside_a_repository_only_a_folders_own_rules_apply(tmp_path):
    for name, content in {
        ".gitignore": "*.md",
        "a/.gitignore": "*.key",
        "a/b.md": "b",
        "a/c.key": "c",
    }.items():
        saved(tmp_path / name, content)
    assert names(tmp_path / "a") == ["b.md"]


def test_rules_above_the_repository_do_not_apply(project):
    saved(project.parent / ".gitignore", "*.md\n")
    assert "README.md" in names(project)


@pytest.mark.parametrize(
    "content",
    ["clés.txt\r\n*.key\r\n".encode("utf-16"), "clés.txt\n".encode() + "*.key\r\n".encode("utf-16-le")],
    ids=["written by PowerShell", "appended to by PowerShell"],
)
@pytest.mark.parametrize("in_repository", [False, True])
def test_a_gitignore_in_utf_16_is_honoured(content, in_repository, tmp_path):
    if in_repository:
        git(tmp_path, "init")
    for name in ("a.key", "b.txt", "clés.txt"):
        saved(tmp_path / name, "text")
    saved(tmp_path / ".gitignore", content)
    by_git = git(tmp_path, "ls-files", "-o", "--exclude-standard") if in_repository else "b.txt"
    assert names(tmp_path) == ["b.txt"] * ("b.txt" in by_git)


def test_a_dry_run_lists_every_file_and_writes_nothing(project, tmp_path):
    summary = tru_py.compile(project, dry_run=True)
    sizes = {str(project / name): (project / name).stat().st_size for name in names(project)}
    assert summary.files == sizes and next(iter(summary.files)) == str(project / "README.md")
    assert summary.skipped[str(project / "secrets.yaml")] == "ignored item" and len(summary.skipped) == 11
    assert (summary.output, summary.counts["documents"]) == (None, 8)
    assert any(note.startswith(f"largest: {project / 'README.md'} (") for note in summary.notes)
    for output in ([], ["-o", str(tmp_path / "m.gguf")]):
        done = CliRunner().invoke(tru, ["compile", str(project), "--dry-run", *output])
        assert done.exit_code == 0 and all(name in done.stdout for name in (*sizes, *summary.skipped))
    assert not (tmp_path / "m.gguf").exists()
    with pytest.raises(tru_py.TruError, match="with -o"):
        tru_py.compile(project)


@pytest.mark.parametrize("name", ["a.md", "README.md"])
def test_a_stray_log_is_skipped_and_named(name, tmp_path):
    saved(tmp_path / name, "My notes.\n" * 9)
    log = saved(tmp_path / "events.jsonl", '{"level": "info", "msg": "started"}\n{"level": "in')
    found = read(tmp_path)
    assert documents(found) == ["My notes.\n" * 9] and found.skipped == {str(log): "textless table"}


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.jsonl", "[1, 2]\n"), ("a.jsonl", "started\n"), ("a.log", '{"a": "b"}\nstopped\n')],
)
def test_stray_json_that_holds_no_records_is_skipped_and_named(name, content, tmp_path):
    saved(tmp_path / "notes.md", "My notes.\n")
    stray = saved(tmp_path / name, content)
    found = read(tmp_path)
    assert documents(found) == ["My notes.\n"] and found.skipped == {str(stray): "malformed JSON file"}


@pytest.mark.parametrize("options", [{}, {"tokenizer": "bpe"}, {"text_field": "text"}])
def test_a_repository_of_data_is_its_data(options, tmp_path):
    saved(tmp_path / "README.md", "# Tales\n" + "A card that is longer than the data. " * 500)
    saved(tmp_path / "dataset_infos.json", '{\n"splits": 2\n}')
    (tmp_path / "data").mkdir()
    pl.DataFrame({"text": stories(4)[:2]}).write_parquet(tmp_path / "data" / "train-00000.parquet")
    pl.DataFrame({"text": stories(4)[2:]}).write_ipc_stream(tmp_path / "data" / "data-00000.arrow")
    assert sorted(documents(read(tmp_path, **options))) == sorted(stories(4))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.xlsx", b"PK\3\4\0" * 1000, "save its sheet as CSV. That is most of the input"),
        ("a.pdf", b"%PDF\0" * 1000, "is binary.* most of the input"),
        ("a.jsonl", '{"a": "b", "c": "d"}\n' * 500, "no usual text field"),
        ("a.parquet", "version https://git-lfs.github.com/spec/v1\nsize 9\n", "git lfs pull"),
        ("a.csv", "from,to\na,b\n" * 500, "--format links or --format text"),
    ],
    ids=range(5),
)
def test_a_small_part_of_a_folder_is_not_taken_for_the_whole(name, content, message, tmp_path):
    saved(tmp_path / "about.md", "Data\n")
    saved(tmp_path / name, content)
    with pytest.raises(tru_py.TruError, match=message):
        read(tmp_path)
    assert documents(read(tmp_path, exclude=(name,))) == ["Data\n"]


def test_notes_are_read_beside_pictures_and_a_paper(tmp_path):
    for name, content in {
        "a.md": "One\n",
        "b.md": "Two\n",
        "c.pdf": b"\0" * 9000,
        "d.jpg": b"\0" * 9000,
    }.items():
        saved(tmp_path / name, content)
    assert sorted(documents(read(tmp_path))) == ["One\n", "Two\n"]


@pytest.mark.parametrize("options", [{}, {"format": "links"}])
def test_a_folder_of_a_graph_is_its_edges(options, tmp_path):
    saved(tmp_path / "edges.csv", "source,target\na,b\nb,c\n")
    saved(tmp_path / "nodes.csv", "Id,Label\na,A Street\nb,B Street\nc,C Street\n")
    saved(tmp_path / "places.csv", "name,town,floors\na,Rome,3\nb,Oslo,2\n")
    saved(tmp_path / "README.txt", "The streets.\n")
    saved(tmp_path / "map.png", b"\x89PNG\0")
    found = read(tmp_path, **options)
    assert triples(found) == [("a", "b", 1), ("b", "c", 1)]
    assert list(found.files) == [str(tmp_path / "edges.csv")] and len(found.skipped) == 4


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
    files, skipped = files_below(tmp_path, Reading())
    assert not files and list(skipped.values()) == ["symbolic link", "special file"]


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
        before = names(folder)
        git(folder, "init")
        for named in (folder, folder / "d", folder / "d" / "e", folder / "e"):
            by_git = git(named, "ls-files", "-co", "--exclude-standard").split()
            assert set(names(named)) == {name for name in by_git if ".gitignore" not in name}
        assert before == names(folder)
