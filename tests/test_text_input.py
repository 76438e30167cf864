import bz2
import gzip
import io
import json
import lzma
import os
import subprocess
import sys
import threading

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from prose import documents, jsonl, prose, read, saved, stories
from xopen import xopen

import tru_py
from tru_py.cli.main import tru
from tru_py.core.errors import TruError
from tru_py.reading.formats import records
from tru_py.reading.sources import source as sources
from tru_py.tokenizing import encoding as encoder

TEXT = prose(12)
SAVED_AS = {
    "bom": (TEXT.encode("utf-8-sig"), "utf-8"),
    "crlf": (TEXT.replace("\n", "\r\n").encode(), "utf-8"),
    "cr": (TEXT.replace("\n", "\r").encode(), "utf-8"),
    "utf-16": (TEXT.replace("\n", "\r\n").encode("utf-16"), "utf-16"),
    "utf-16-be": (("\ufeff" + TEXT).encode("utf-16-be"), "utf-16"),
    "utf-32": (TEXT.encode("utf-32"), "utf-32"),
    "cp1252": (TEXT.encode("cp1252"), "cp1252"),
    "gzip": (gzip.compress(TEXT.encode("cp1252")), "cp1252"),
    "no last line break": (TEXT.rstrip().encode(), "utf-8"),
    "blank last lines": ((TEXT + "\n \n").encode(), "utf-8"),
}


def compiled(folder, *inputs, **options):
    summary = tru_py.compile(list(inputs), folder / "out.gguf", recipe="ct0", **options)
    return (folder / "out.gguf").read_bytes(), summary


def zstd_compress(data):
    with xopen(packed := io.BytesIO(), "wb", format="zst", threads=0) as file:
        file.write(data)
    return packed.getvalue()


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    return compiled(folder, saved(folder / "plain.txt", TEXT))[0]


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_as_people_save_it_gives_the_same_model(form, plain, tmp_path):
    content, encoding = SAVED_AS[form]
    model, summary = compiled(tmp_path, saved(tmp_path / "another name.md", content))
    assert model == plain
    assert summary.notes[0] == f"1 file in {encoding}"


def test_standard_input_and_a_pipe_give_the_same_model(plain, tmp_path):
    command = ["compile", "-", "-o", str(tmp_path / "piped.gguf"), "--recipe", "ct0"]
    assert CliRunner().invoke(tru, command, input=SAVED_AS["gzip"][0]).exit_code == 0
    assert (tmp_path / "piped.gguf").read_bytes() == plain
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[TEXT.encode()], daemon=True).start()
    assert compiled(tmp_path, pipe)[0] == plain


@pytest.mark.parametrize("form", ["crlf", "cp1252", "utf-16", "bom"])
def test_chunk_borders_do_not_show(form, tmp_path, monkeypatch):
    path = saved(tmp_path / "a.txt", SAVED_AS[form][0])
    for size in range(40, 52):
        monkeypatch.setattr(sources, "_CHUNK", size)
        assert documents(read(path)) == stories(12)


@pytest.mark.parametrize("text", ["Zürich\n", "£5\n", "café", "“a” — ‘b’…\n", "año; ¿qué?\n"])
@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
def test_short_western_text_is_read_as_written(text, encoding, tmp_path):
    assert documents(read(saved(tmp_path / "a.txt", text.encode(encoding)))) == [text.rstrip() + "\n"]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Příliš mladý pekař včera večer prodal všechen chléb.", "cp1250"),
        ("total = sum(prices)  # сумма цен", "cp1251"),
        ("Καλημέρα σας, φίλοι μου.", "cp1253"),
        ("今天天气很好，我们去公园散步。", "gbk"),
        ("今日はいい天気ですね。東京へ行きましょう。", "cp932"),
        ("안녕하세요, 만나서 반갑습니다.", "cp949"),
        ("It cost £5, or £2m in all.", "cp1252"),
        ("She was naïve about it.", "cp1252"),
    ],
)
def test_legacy_encodings_are_read_as_written(text, encoding, tmp_path):
    assert documents(read(saved(tmp_path / "a.txt", text.encode(encoding)))) == [text + "\n"]


def test_a_named_encoding_is_obeyed(tmp_path):
    path = saved(tmp_path / "a.txt", "déjà vu\n".encode("mac_roman"))
    with pytest.raises(TruError, match="line 1: not valid utf-8"):
        read(path, encoding="utf8")
    with pytest.raises(TruError, match="unknown encoding"):
        read(path, encoding="base64")
    assert documents(read(path, encoding="mac_roman")) == ["déjà vu\n"]


@pytest.mark.parametrize("in_folder", [False, True])
def test_a_stray_byte_is_reported_with_its_line(in_folder, tmp_path):
    path = saved(tmp_path / "a.txt", "Le garçon\nest là.\n".encode() + b"prix: 5\xa3\n")
    with pytest.raises(TruError, match=r"a\.txt, line 3: not valid utf-8"):
        read(tmp_path if in_folder else path)


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress, zstd_compress])
def test_compression_is_known_by_the_content(compress, tmp_path):
    packed = compress(jsonl({"text": story} for story in stories(12)).encode())
    for name in ("a.jsonl.zst", "a.jsonl.gz", "a"):
        assert documents(read(saved(tmp_path / name, packed))) == stories(12)
    with pytest.raises(TruError, match="truncated or damaged"):
        read(saved(tmp_path / "cut", packed[:-30]))


def test_plain_text_loads_no_library_of_tables(tmp_path):
    saved(tmp_path / "notes" / "a.txt", TEXT)
    saved(tmp_path / "notes" / "b.jsonl", jsonl([{"text": "a b"}]))
    saved(tmp_path / "notes" / "c.csv", "from,to\na,b\n")
    script = (
        "import sys, tru_py; tru_py.compile(['notes', 'notes/a.txt'], 'a.gguf', recipe='ct0');"
        "print(sorted({'polars', 'pandas', 'networkx', 'dateutil'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True) == "[]\n"


def test_a_folder_skips_and_counts_what_is_not_text(tmp_path):
    notes = tmp_path / "notes"
    for name, content in {
        "a.txt": "first note\n",
        "deep/b.md": "second note\n",
        "settings.json": '{"theme": "dark", "font": "mono"}\n',
        ".env": "SECRET=1\n",
        ".git/config": "SECRET=2\n",
        "photo.png": b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR",
        "empty.txt": "",
    }.items():
        saved(notes / name, content)
    (notes / "loop").symlink_to(notes)
    found = read(notes)
    assert sorted(documents(found)) == [
        "first note\n",
        "second note\n",
        '{"theme": "dark", "font": "mono"}\n',
    ]
    assert read(notes, encoding="utf-8").digest == found.digest
    assert [note.replace(f"{notes}/", "") for note in found.notes[-4:]] == [
        "skipped 1 binary file: photo.png",
        "skipped 1 empty file: empty.txt",
        "skipped 2 hidden items: .env, .git",
        "skipped 1 symbolic link: loop",
    ]


def test_names_and_order_of_files_do_not_matter(tmp_path):
    parts = stories(5)
    for index, story in enumerate(parts):
        saved(tmp_path / "one" / f"{index}.txt", story)
        saved(tmp_path / "two" / f"{9 - index}.rst", story)
    expected = compiled(tmp_path, tmp_path / "one")[0]
    assert compiled(tmp_path, *sorted((tmp_path / "two").iterdir()))[0] == expected
    for _ in range(2):  # the second time, the folder holds the model
        assert compiled(tmp_path / "two", tmp_path / "two")[0] == expected


@pytest.mark.parametrize(
    ("rows", "field", "expected"),
    [
        ([{"id": "1", "Text": "a b"}, {"text": None}, {"text": "c\r\nd"}], None, ["a b\n", "c\nd\n"]),
        ([{"question": "2 + 2?", "answer": "#### 4"}], None, ["2 + 2?\n#### 4\n"]),
        ([{"story": "a b", "year": 1}], None, ["a b\n"]),
        ([{"title": "a", "story": "b"}], "title,story", ["a\nb\n"]),
        ([{"messages": [{"role": "user", "content": "hi"}, {"content": "yes"}]}], None, ["hi\nyes\n"]),
        ([{"text": "a\u2028b \ud83d"}], None, ["a\u2028b ?\n"]),
    ],
)
def test_each_record_is_a_document(rows, field, expected, tmp_path):
    for name, content in [
        ("a.jsonl", jsonl(rows)),
        ("a", jsonl(rows)),
        ("a.json", json.dumps(rows, indent=1)),
    ]:
        assert documents(read(saved(tmp_path / name, content), text_field=field)) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"text": "a"}\n\n{"text": "b', "line 3: not valid JSON"),
        ('{"text": "a b c"}\n{"story": "It is in here now."}\n', "line 2: the record has no field 'text'"),
        ('{"text": "a"\n{"text": "b"}\n', "line 1: not valid JSON"),
        ('[\n{"text": "a"},\n{"text": "b"}', "line 3: not valid JSON"),
        ('{"id": "c1", "tokens": [1, 2]}\n', "--text-field .it has id, tokens"),
        ('{"title": "a", "story": "b"}\n', "--text-field .it has title, story"),
        ('{"text": "a"}\n7\n', "line 2: a record must be a JSON object"),
        ('{"text": {"a": 1}}\n', "holds no text"),
        ('{"text": "a"}\n' + "[" * 100_000, "line 2: the JSON is nested too deeply"),
    ],
    ids=range(9),
)
def test_a_bad_record_is_reported_with_its_line(content, message, tmp_path):
    with pytest.raises(TruError, match=message):
        read(saved(tmp_path / "a.jsonl", content))


def test_a_record_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(records, "MAX_RECORD", 100)
    monkeypatch.setattr(sources, "_CHUNK", 50)
    with pytest.raises(TruError, match="more than 100 characters"):
        read(saved(tmp_path / "a.jsonl", json.dumps({"text": "a" * 200})))


JSON = st.recursive(
    st.none() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["text", "content", "x"]), inner),
    max_leaves=6,
)


@given(st.binary(max_size=60) | st.lists(JSON).map(lambda rows: jsonl(rows).encode()), st.booleans())
def test_any_bytes_give_a_corpus_or_a_message(tmp_path, content, as_records):
    try:
        found = read(saved(tmp_path / ("a.jsonl" if as_records else "a.txt"), content), format="text")
    except TruError as error:
        assert "a." in str(error)
    else:
        assert len(documents(found)) == found.counts["documents"] > 0


@pytest.mark.parametrize("tokenizer", ["bpe", "word"])
def test_only_the_end_mark_ends_a_document(tokenizer, tmp_path):
    found = read(saved(tmp_path / "a.txt", "a </s> <s> b<|endoftext|>c <unk> d"), tokenizer=tokenizer)
    assert documents(found) == ["a </s> <s> b", "c <unk> d\n"]
    assert found.data.vocabulary.start not in found.data.ids
    with pytest.raises(TruError, match="no text besides"):
        read(saved(tmp_path / "a.txt", "<|endoftext|>\n" * 3), tokenizer=tokenizer)


@pytest.mark.parametrize("tokenizer", ["bpe", "word"])
def test_a_large_corpus_is_mapped_and_sharded_to_the_same_ids(tokenizer, tmp_path, monkeypatch):
    path = saved(tmp_path / "a.txt", prose(150) + "да\xa0 нет\u3000\n  x\t \n\n中文\n" * 50)
    expected = read(path, tokenizer=tokenizer)
    for name in ("IN_MEMORY", "SHARD", "REPEATS_PAY"):
        monkeypatch.setattr(encoder, name, 500)
    found = read(path, tokenizer=tokenizer)
    assert isinstance(found.data.ids.base, np.memmap)
    assert np.array_equal(found.data.ids, expected.data.ids)
    assert (found.digest, found.counts) == (expected.digest, expected.counts)


@pytest.mark.parametrize("letter", "^ a")
def test_a_line_of_a_million_of_one_character_makes_no_huge_token(letter, tmp_path):
    text = f"x {letter * 1_000_000} y\n"
    path = saved(tmp_path / "a.txt", text)
    assert documents(found := read(path)) == [text]
    assert max(map(len, found.data.vocabulary.tokens)) <= 32
    assert max(map(len, read(path, tokenizer="word").data.vocabulary.tokens)) <= 32
