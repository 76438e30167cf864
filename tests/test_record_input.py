"""Text in records, as data sets and chat programs save it."""

import json

import pandas as pd
import polars as pl
import pytest
from prose import documents, jsonl, read, saved, stories

from tru_py.core.errors import TruError

TALES = [story.strip() for story in stories(6)]
ASKED = [f"Where did number {number} go?" for number in range(6)]


def joined(*columns):
    return ["\n".join(parts) + "\n" for parts in zip(*columns, strict=True)]


def every_kind(folder, **columns):
    """The same records as each kind of table."""
    frame, other = pl.DataFrame(columns), pd.DataFrame(columns)
    frame.write_csv(folder / "a.csv")
    frame.write_csv(folder / "a.tsv", separator="\t")
    frame.write_ndjson(folder / "a.jsonl")
    frame.write_json(folder / "a.json")
    frame.write_parquet(folder / "a.parquet")
    frame.write_ipc(folder / "a.feather")
    other.to_csv(folder / "indexed.csv", sep=";", encoding="utf-8-sig", lineterminator="\r\n")
    other.to_json(folder / "columns.json")
    saved(folder / "wrapped.json", json.dumps({"version": 1, "data": frame.to_dicts()}, indent=2))
    return [*sorted(folder.iterdir()), frame, other]


@pytest.mark.parametrize(
    ("columns", "field", "expected"),
    [
        ({"text": TALES}, None, [TALES]),
        ({"text": TALES, "label": [0, 1] * 3}, None, [TALES]),
        ({"id": range(6), "email": [f"u{n}@example.org" for n in range(6)], "Text": TALES}, None, [TALES]),
        ({"review": TALES, "sentiment": ["good", "bad"] * 3}, None, [TALES]),
        ({"lyrics": TALES}, None, [TALES]),
        ({"source": ASKED, "target": TALES}, None, [ASKED, TALES]),
        (
            {"instruction": ASKED, "context": TALES, "response": ["Home"] * 6},
            None,
            [ASKED, TALES, ["Home"] * 6],
        ),
        ({"answer": ["Home"] * 6, "question": ASKED, "story": TALES}, None, [ASKED, TALES, ["Home"] * 6]),
        ({"title": ASKED, "text": TALES}, None, [TALES]),
        ({"head": list("abcdef"), "rest": TALES, "more": ASKED}, "Rest, head", [TALES, "abcdef"]),
        ({"user": list("abcdef"), "item": list("ghijkl"), "text": TALES}, "text", [TALES]),
    ],
    ids=range(11),
)
def test_every_kind_of_table_gives_the_same_text(columns, field, expected, tmp_path):
    for source in every_kind(tmp_path, **{name: list(values) for name, values in columns.items()}):
        assert documents(read(source, text_field=field)) == joined(*expected), source


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (
            {"user": list("abcdef"), "item": list("ghijkl"), "text": TALES},
            "--format histories or --format text",
        ),
        ({"from": list("abcdef"), "to": list("bcdefa"), "body": TALES}, "--format links or --format text"),
        ({"source": TALES, "target": TALES[1:] + TALES[:1]}, "--format links or --format text"),
        ({"text": ["a b"] * 6, "article": TALES}, "--text-field text or --text-field article"),
        (
            {
                "source": [f"where is room {c} now" for c in "abc"],
                "target": [f"wo ist Raum {c}" for c in "abc"],
            },
            "source may hold text; choose --columns .*source,target or --text-field source",
        ),
    ],
    ids=range(5),
)
def test_two_readings_are_both_named(columns, message, tmp_path):
    for source in every_kind(tmp_path, **columns):
        with pytest.raises(TruError, match=message):
            read(source)


def chat_gpt(asked, told):
    def node(name, role, words):
        content = {"content_type": "text", "parts": [words]}
        message = {
            "id": name,
            "author": {"role": role},
            "content": content,
            "metadata": {"note": "not for you"},
        }
        return {"id": name, "message": message, "parent": "root", "children": []}

    root = {"id": "root", "message": None, "parent": None, "children": ["a"]}
    mapping = {"root": root, "a": node("a", "user", asked), "b": node("b", "assistant", told)}
    return {"title": "A chat", "create_time": 1.7e9, "mapping": mapping}


def turns(asked, told, who, what):
    return [{who: "human", what: asked}, {who: "model", what: told}]


NESTED = {
    "sharegpt": (lambda a, t: {"id": "c0", "conversations": turns(a, t, "from", "value")}, "value"),
    "typed parts": (
        lambda a, t: {"messages": turns([{"type": "text", "text": a}], [{"text": t}], "role", "content")},
        "messages.content.text",
    ),
    "other names": (lambda a, t: {"id": "c0", "dialog": turns(a, t, "speaker", "said")}, "dialog.said"),
    "strings": (lambda a, t: {"id": "c0", "turns": [a, t]}, "turns"),
    "translation": (
        lambda a, t: {"id": "0", "translation": {"en": a, "fr": t}},
        "translation.en,translation.fr",
    ),
    "chatgpt": (chat_gpt, "mapping"),
}


@pytest.mark.parametrize("shape", NESTED)
def test_nested_text_is_reached(shape, tmp_path):
    record, field = NESTED[shape]
    rows = list(map(record, ASKED, TALES))
    pl.DataFrame(rows).write_parquet(tmp_path / "a.parquet")
    saved(tmp_path / "a.jsonl", jsonl(rows))
    saved(tmp_path / "a.json", json.dumps(rows))
    for path in tmp_path.iterdir():
        for named in (None, field):
            assert documents(read(path, text_field=named)) == joined(ASKED, TALES), (path, named)


def test_a_field_that_is_not_there_is_refused(tmp_path):
    for source in every_kind(tmp_path, text=TALES, label=[0, 1] * 3):
        with pytest.raises(TruError, match=r"no field 'story'.*text, label"):
            read(source, text_field="story")


def test_cells_keep_what_they_hold(tmp_path):
    texts = ["# A heading\n\n% and more of it", 'She said, "No."', "word " * 28_000 + "end", "text,more"]
    pl.DataFrame({"text": texts, "id": range(4)}).write_csv(tmp_path / "a.csv")
    assert documents(read(tmp_path / "a.csv")) == joined(texts)


def test_a_file_with_tabs_need_not_quote(tmp_path):
    texts = ['"No," she said at last.', '"Why is that so?', 'It is a 5" disk, I think.']
    path = saved(tmp_path / "a.tsv", "".join(f"spam\t{text}\n" for text in texts))
    assert documents(read(path)) == joined(texts)


def test_sentences_without_a_header_are_text_and_no_walks(tmp_path):
    text = "It was late, and dark.\nWe went home again then.\nRed, green, blue, and so on.\n"
    assert documents(read(saved(tmp_path / "a.csv", text))) == [text]


def test_records_may_mix_the_usual_fields_or_be_empty(tmp_path):
    rows = [{"question": "a", "answer": "b"}, {"id": "7"}, {"prompt": "c", "completion": "d"}, "e f"]
    found = read(saved(tmp_path / "a.jsonl", jsonl(rows)))
    assert documents(found) == ["a\nb\n", "c\nd\n", "e f\n"] and "left out: 1 empty record" in found.notes


def node(parent, words, **more):
    return {"parent": parent, "message": {"author": {"role": "user"}, "content": {"parts": [words]}, **more}}


CHATS = {
    "mapping": {
        "current_node": "told",
        "mapping": {
            "told": node("asked", "It needs yeast."),
            "profile": node(
                None, "I live in Elm Street.", metadata={"is_visually_hidden_from_conversation": True}
            ),
            "discarded": node("asked", "I do not know."),
            "asked": node("profile", "Why is the café bread flat?"),
        },
    },
    "chat_messages": {
        "chat_messages": [
            {"content": [], "text": "Why is the café bread flat?"},
            {
                "content": [
                    {"type": "thinking", "thinking": "They ask about bread."},
                    {"type": "tool_use", "message": "Searching the web"},
                    {"type": "text", "text": "It needs yeast."},
                ]
            },
        ]
    },
    "messages": {
        "participants": [{"name": "Ann Lee"}],
        "messages": [
            {"sender_name": "Bob Roy", "timestamp_ms": 3, "content": "It needs yeast."},
            {"sender_name": "Ann Lee", "timestamp_ms": 2, "photos": [{"uri": "my photo.jpg"}]},
            {"sender_name": "Ann Lee", "timestamp_ms": 1, "content": "Why is the cafÃ© bread flat?"},
        ],
    },
    "chats": {
        "chats": {
            "name": "Ann Lee",
            "messages": [
                {"type": "service", "actor": "Ann Lee", "text": ""},
                {
                    "type": "message",
                    "text": ["Why is ", {"type": "bold", "text": "the"}, " café bread flat?"],
                },
                {"type": "message", "from": "Bob Roy", "text": "It needs yeast."},
            ],
        }
    },
}


@pytest.mark.parametrize("field", CHATS)
def test_only_the_visible_words_of_a_chat_are_read(field, tmp_path):
    path = saved(tmp_path / "a.json", json.dumps(CHATS[field], indent=1))
    assert documents(read(path, text_field=field)) == ["Why is the café bread flat?\nIt needs yeast.\n"]
