"""`tru score`, and strings as inputs."""

import gzip
import json
import os
import pty
import subprocess
import sys
import tracemalloc
from dataclasses import replace
from itertools import count, islice

import numpy as np
import pytest
from click.testing import CliRunner
from prose import jsonl, prose, random_file, read, saved, stories
from scipy.special import log_softmax

import tru_py
from tru_py import Text, TruError
from tru_py.cli.main import tru
from tru_py.reading.sources import source as sources
from tru_py.reference.forward import Forward
from tru_py.runtime import llama_cpp
from tru_py.tokenizing.tokenizer import tokenizer_for
from tru_py.tokenizing.words import node_vocabulary

LINES = [*prose(4, seed=3).replace("<|endoftext|>", "").splitlines(), "zzz Ada", " "]
TRU = [sys.executable, "-c", "from tru_py.cli.start import main; main()"]


@pytest.fixture(scope="module", params=["bpe", "word"])
def path(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("score")
    vocabulary = read(saved(folder / "a.txt", prose(30)), tokenizer=request.param).data.vocabulary
    return str(random_file(folder / "model.gguf", vocabulary))


def ids_of(model, text):
    return [model.vocabulary.start, *tokenizer_for(model.vocabulary, whole_words=True).encode(text)]


def total(logits, ids):
    return log_softmax(logits[:-1].astype(float), axis=1)[np.arange(len(ids) - 1), ids[1:]].sum()


def values(scores):
    return pytest.approx([found.log_probability for found in scores], rel=1e-5)


def printed(*arguments):
    result = CliRunner().invoke(tru, ["score", *map(str, arguments)])
    assert result.exit_code == 0, result.output
    return result.stdout.splitlines()


@pytest.mark.parametrize("end", ["line", "document", "none"])
def test_each_string_is_scored_from_the_start_token_to_its_end(path, end):
    model = tru_py.load(path)
    scorer = tru_py.Scorer(model, end=end, precision="f64")
    for number, (line, found) in enumerate(zip(LINES, scorer.score_each(LINES), strict=True), 1):
        ids = ids_of(model, line + "\n" * (end != "none")) + [model.vocabulary.end] * (end == "document")
        assert (found.line, found.tokens) == (number, len(ids) - 1)
        assert found.log_probability == pytest.approx(total(Forward(model).logits(ids), ids))
        assert found.log_probability == pytest.approx(scorer.score(line + "\n").log_probability)
        assert found.unknown == ids.count(tokenizer_for(model.vocabulary).unknown)
        assert found.perplexity == (
            pytest.approx(np.exp(-found.log_probability / found.tokens)) if found.tokens else None
        )


@pytest.mark.parametrize("end", ["line", "document", "none"])
def test_tokens_have_their_places_and_sum_to_the_text(path, end, monkeypatch):
    monkeypatch.setattr(sources, "_CHUNK", 40)
    text, scorer = (
        "  ".join(stories(3, seed=5)) + "中文 zq1 zq2<unk>\tend",
        tru_py.Scorer(path, end=end, window=32),
    )
    found = scorer.score(text, tokens=True)
    assert len(found.by_token) == found.tokens == scorer.score(text).tokens
    assert sum(one.log_probability for one in found.by_token) == pytest.approx(found.log_probability)
    assert all((text + "\n")[one.offset :].startswith(one.text) for one in found.by_token)
    assert "".join("".join(one.text for one in found.by_token).split()) == "".join(text.split())


def test_each_unknown_word_counts(tmp_path):
    tru_py.compile(Text(stories(100)), path := tmp_path / "a.gguf", tokenizer="word")
    junk, real = tru_py.score(path, Text([" ".join(f"Adazq{at}" for at in range(100)), LINES[0]]))
    assert (junk.tokens, junk.unknown) == (101, 100) and junk.log_probability < real.log_probability


def test_without_copying_a_repeat_earns_nothing(tmp_path):
    tru_py.compile(Text(stories(300)), path := tmp_path / "a.gguf")

    def saving(static):
        found = tru_py.Scorer(path, static=static).score(" drum Ivo mill Hana" * 3, tokens=True).by_token
        return found[10].log_probability - found[2].log_probability

    assert saving(False) > saving(True) + 1


def test_rows_of_tokens_and_of_texts_stay_text(path, tmp_path):
    file = saved(tmp_path / "a.txt", "=Ada\x1b\twent\n")
    assert printed(path, file, "--with-text")[1].endswith("\t'=Ada\\x1b\\twent")
    header, *rows = (line.split("\t") for line in printed(path, file, "--tokens"))
    [whole] = map(json.loads, printed(path, file, "--tokens", "--json"))
    assert header == ["file", "line", "offset", "token", "log_probability"] and rows[0][3].startswith("'=")
    assert [int(row[2]) for row in rows] == [one["offset"] for one in whole["by_token"]]


def test_a_terminal_gets_the_text_with_its_surprises_marked(tmp_path):
    tru_py.compile(Text(stories(300)), path := tmp_path / "a.gguf", tokenizer="word")
    file, (screen, terminal) = (
        saved(tmp_path / "a.txt", "Ada carried the \x1bzzz to the mill.\n"),
        pty.openpty(),
    )
    subprocess.run([*TRU, "score", path, file, "--tokens"], stdout=terminal, check=True)
    assert "Ada carried the \x1b[31m\x1b[4m\\x1bzzz\x1b[0m " in os.read(screen, 4096).decode()
    for descriptor in (screen, terminal):
        os.close(descriptor)


def test_llama_cpp_gives_the_same_scores(tmp_path):
    tru_py.compile(Text(stories(300)), path := tmp_path / "a.gguf", precision="f32")
    start = tru_py.load(path).vocabulary.start
    sequences = [[start, *ids] for ids in llama_cpp.token_ids(path, [line + "\n" for line in LINES[:4]])]
    theirs = map(total, llama_cpp.logits(path, sequences, exact=True), sequences)
    for ours, expected, ids in zip(tru_py.score(path, Text(LINES[:4])), theirs, sequences, strict=True):
        assert ours.tokens == len(ids) - 1
        assert abs(ours.log_probability - expected) < 1e-3 * ours.tokens


@pytest.mark.parametrize("window", [4, 33, 256])
def test_a_long_document_is_scored_in_the_windows_of_eval_text(path, window, tmp_path, monkeypatch):
    model = tru_py.load(path)
    model = replace(model, vocabulary=model.vocabulary.with_start(True))
    text = saved(tmp_path / "a.txt", "".join(stories(8, seed=2)))
    expected = tru_py.evaluate_text(model, text, every_token=True, window=window)
    monkeypatch.setattr(sources, "_CHUNK", 50)
    [found] = tru_py.score(model, text, window=window, end="document")
    assert found.tokens == expected.tokens > 256
    assert found.perplexity == pytest.approx(expected.scores[0].value, rel=1e-5)


@pytest.mark.parametrize("chunk", [7, 1 << 22])
def test_documents_and_lines_keep_their_order_and_places(path, chunk, tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "_CHUNK", chunk)
    scorer, mark = tru_py.Scorer(path), "<|endoftext|>"
    file = saved(tmp_path / "a.txt", f"Ada went\nhome.\n{mark}\n\nthe kite{mark}\n{mark}Gus\n{mark}\n\n")
    found = list(scorer.score_inputs(file))
    assert [one.line for one in found] == [1, 4, 6]
    assert [one.log_probability for one in found] == values(
        scorer.score_each(["Ada went\nhome.", "\nthe kite", "Gus"])
    )
    file = saved(tmp_path / "b.gz", gzip.compress("\r\n".join(LINES).encode()))
    found = list(scorer.score_inputs(file, lines=True, encoding="utf-8"))
    assert [one.line for one in found] == list(range(1, len(LINES) + 1))
    assert [one.log_probability for one in found] == values(scorer.score_each(LINES))


def test_tsv_and_json_lines_have_a_row_for_each_record(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    file = saved(tmp_path / "=a\tb\x1b.jsonl", jsonl({"text": line} for line in LINES)).name
    rows = list(map(json.loads, printed(path, file, "--json")))
    assert [row["log_probability"] for row in rows] == values(tru_py.score(path, Text(LINES)))
    assert {row["file"] for row in rows} == {file}
    header, *cells = (line.split("\t") for line in printed(path, file))
    assert header == list(rows[0]) and len(cells) == len(LINES)
    assert cells[0][0] == f"{rows[0]['log_probability']:.4f}"
    assert cells[0][-2:] == ["'=a\\tb\\x1b.jsonl", "1"]


def test_a_line_of_a_pipe_is_answered_before_the_next_is_written(path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen([*TRU, "score", path, "--lines", "--json"], **pipes) as process:
        found = []
        for line in (lines := ["a", "Zoë went home.", ""]):
            print(line, file=process.stdin, flush=True)
            found.append(json.loads(process.stdout.readline())["log_probability"])
    assert found == values(tru_py.score(path, Text(lines)))
    assert process.returncode == 0


def test_memory_does_not_grow_with_the_input(path):
    scores = tru_py.Scorer(path).score_each(f"{LINES[0]} {number}" for number in count())
    tracemalloc.start()
    held = []
    for _ in range(3):
        assert sum(1 for _ in islice(scores, 2000)) == 2000
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert held[2] < held[0] + 100_000


def test_bad_input_is_one_line(path, tmp_path):
    graph = random_file(tmp_path / "graph.gguf", node_vocabulary(["a", "b"]))
    text, damaged = (
        saved(tmp_path / "a.txt", "a\n"),
        saved(tmp_path / "b.txt", "é é\né\n".encode() + b"\xff\n"),
    )
    for arguments, message in [
        ((graph, text), "model of a graph"),
        ((path, tmp_path / "absent"), "no such file"),
        ((path, path), "binary"),
        ((path, damaged, "--lines"), "b.txt, line 3: not valid utf-8"),
        ((path, text, "--window", 3), "window must be"),
        ((path, text, "--text-field", "body"), "no input holds records"),
    ]:
        result = CliRunner().invoke(tru, ["score", *map(str, arguments)])
        assert result.exit_code == 2 and message in result.stderr and result.stderr.count("\n") == 1


def test_strings_compile_and_evaluate_as_their_file_does(tmp_path):
    file = saved(tmp_path / "a.jsonl", jsonl({"text": story} for story in stories(20)))
    tru_py.compile(file, first := tmp_path / "a.gguf", recipe="ct0")
    tru_py.compile(Text(iter(stories(20))), second := tmp_path / "b.gguf", recipe="ct0")
    assert first.read_bytes() == second.read_bytes()
    text = stories(1, seed=1)[0]
    expected = tru_py.evaluate_text(first, saved(tmp_path / "b.txt", text), train=file)
    assert tru_py.evaluate_text(first, Text(text), train=Text(stories(20))) == expected


def test_a_string_is_never_taken_for_both_a_path_and_text(path, tmp_path):
    assert [one.tokens for one in tru_py.score(path, Text(path))] == [tru_py.Scorer(path).score(path).tokens]
    for inputs, options, message in [
        (prose(9), {}, "tru_py.Text"),
        (iter(LINES), {}, "tru_py.Text"),
        (Text(["a", None]), {}, "item 2 of the strings is NoneType"),
        (Text([" "]), {}, "holds no text"),
        (Text("a,b"), {"format": "links"}, "strings are read as text"),
    ]:
        with pytest.raises(TruError, match=message):
            tru_py.compile(inputs, tmp_path / "a.gguf", **options)


def test_a_completer_gives_what_generate_gives(path):
    completer = tru_py.Completer(path)
    for seed, prompt in enumerate(LINES[:3]):
        expected = tru_py.generate(path, prompt, max_tokens=8, seed=seed)
        assert completer.complete(prompt, max_tokens=8, seed=seed) == expected
