"""The text below a field of a record. Of a chat, that is the visible words of each turn, in order."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from tru_py.reading.formats.table import Record

_WORDS = ("content", "value", "text", "parts", "message", "messages", "chat_messages", "mapping")
_SPEAKERS = {"role", "author", "sender", "sender_name", "from", "actor"}
_UNSEEN = re.compile(r".*(thinking|thought|reasoning|tool|function|context).*")  # types of block
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]{1,2}|[^\W\d_][^\s\u0e00-\u0eff\u3040-\u9fff]*")


def word_count(text: str) -> int:
    """In a script without spaces, two characters count as a word."""
    return len(_WORD.findall(text[:500]))


def _is_hidden(turn: Record) -> bool:
    """Whether it is a model's reasoning, its use of a tool, or a part that the chat program does not show."""
    parts: Record = {key: part for key, part in turn.items() if isinstance(part, dict)}
    author, metadata = parts.get("author", {}), parts.get("metadata", {})
    kinds = (turn.get("type"), turn.get("content_type"), author.get("role"))
    unseen = any(isinstance(kind, str) and _UNSEEN.fullmatch(kind) for kind in kinds)
    to_a_tool = bool(author) and turn.get("recipient") not in (None, "all")
    return unseen or to_a_tool or bool(metadata.get("is_visually_hidden_from_conversation"))


def _as_shown(record: Record) -> Record:
    """ChatGPT keeps discarded turns in a tree, Messenger the newest first, and Telegram text in pieces."""
    if isinstance(nodes := record.get("mapping"), dict) and str(at := record.get("current_node")) in nodes:
        branch = {}
        while str(at) not in branch and isinstance(node := nodes.get(str(at)), dict):
            branch[str(at)], at = node, node.get("parent")
        return record | {"mapping": list(branch.values())[::-1]}
    if "participants" in record and isinstance(turns := record.get("messages"), list):
        with suppress(KeyError, TypeError, ValueError):
            return record | {"messages": sorted(turns, key=lambda turn: -float(turn["timestamp_ms"]))[::-1]}
    if "sender_name" in record and isinstance(record.get("content"), str):
        with suppress(UnicodeError):  # Messenger escapes each byte of UTF-8 as a character
            return record | {"content": record["content"].encode("latin-1").decode()}
    if isinstance(parts := record.get("text"), list) and "type" in record:
        return record | {"text": "".join(str(p.get("text", "") if isinstance(p, dict) else p) for p in parts)}
    return record


def texts_below(record: Record, field: str) -> Iterator[str]:
    """`field` may be a dotted path. Of an object that is no turn, the strings of several words count."""
    path = [field] if field in record else field.split(".")
    waiting: list[tuple[Any, list[str], bool]] = [(record, path, True)]
    while waiting:
        value, path, wanted = waiting.pop()
        if isinstance(value, list):
            waiting += [(item, path, wanted) for item in reversed(value)]
        elif isinstance(value, dict) and (value is record or not _is_hidden(value)):
            value = _as_shown(value)
            inner = {key.strip().casefold(): item for key, item in value.items()} | value
            if names := [name for name in path[:1] or _WORDS if name in inner]:
                waiting.append(
                    (next((inner[name] for name in names if inner[name]), inner[names[0]]), path[1:], True)
                )
            elif path or "sender_name" not in inner:
                waiting += [
                    (item, path, False) for key, item in reversed(value.items()) if key not in _SPEAKERS
                ]
        elif not path and not isinstance(value, dict) and value not in (None, ""):
            yield from [str(value)] * (wanted or word_count(str(value)) > 1)
