"""A model's tokens, held as the GGUF's own `tokenizer.*` entries."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from gguf import Keys

from tru_py.core.aliases import Array

PADDING, END, UNKNOWN, START = range(4)  # of words and nodes. transformers takes id 2 for the unknown word
FIRST_WORD = 4
NODES_STOP = "tokenizer.tru.nodes_stop"  # the id after the last node's, where other tokens follow


def chat_template(adds_start: bool) -> str:
    """Chat programs hand the model the messages' text, and add no start token to a template's."""
    return "{{ bos_token }}" * adds_start + (
        "{% for message in messages %}{{ message['content'] }}"
        "{% if not loop.last %}{{ '\\n' }}{% endif %}{% endfor %}"
    )


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """`entries` maps GGUF keys to str, bool, int, float, lists of str or NumPy arrays."""

    entries: Mapping[str, Any]
    kind: str = "text"  # of the model: one of FORMATS. In any other, a token is a node or an item

    @property
    def is_of_nodes(self) -> bool:
        return self.kind != "text"

    @property
    def nodes(self) -> slice:
        return slice(FIRST_WORD, self.entries.get(NODES_STOP, len(self)))

    @property
    def tokens(self) -> Sequence[str]:
        return self.entries[Keys.Tokenizer.LIST]

    @property
    def start(self) -> int:
        """The token that opens a prompt when `adds_start` holds. It may be the end token."""
        return self.entries[Keys.Tokenizer.BOS_ID]

    @property
    def end(self) -> int:
        """The token that closes a document or a walk."""
        return self.entries[Keys.Tokenizer.EOS_ID]

    @property
    def adds_start(self) -> bool:
        return self.entries.get(Keys.Tokenizer.ADD_BOS, False)

    def opened(self, prompts: Array) -> Array:
        """(prompts, tokens) ids, each row behind the start token if prompts get one."""
        starts = np.full((len(prompts), int(self.adds_start)), self.start, prompts.dtype)
        return np.concatenate([starts, prompts], axis=1)

    def with_start(self, adds_start: bool) -> Self:
        names = Keys.Tokenizer
        return self.with_entries({names.ADD_BOS: adds_start, names.CHAT_TEMPLATE: chat_template(adds_start)})

    def with_entries(self, entries: Mapping[str, Any]) -> Self:
        return replace(self, entries={**self.entries, **entries})

    def without(self, key: str) -> Self:
        return replace(self, entries={own: value for own, value in self.entries.items() if own != key})

    def __len__(self) -> int:
        return len(self.tokens)
