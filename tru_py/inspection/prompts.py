"""What `tru inspect` is asked: a prompt as tokens, and the names by which it shows and finds them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from tru_py.core.aliases import Array, PathLike
from tru_py.core.errors import TruError
from tru_py.core.model import Model
from tru_py.suggesting.answers import Query, Wish
from tru_py.suggesting.graph import Graph
from tru_py.suggesting.suggester import Suggester
from tru_py.tokenizing.tokenizer import Tokenizer, tokenizer_for


@dataclass(frozen=True, eq=False)
class Prompt:
    tokenizer: Tokenizer
    ids: Array
    unknown_words: Mapping[str, list[str]] = field(default_factory=dict)
    graph: Graph | None = None
    walk: Sequence[int] = ()  # the nodes that were asked about
    barred: Sequence[int] = ()  # tokens that `tru suggest` would leave out
    standing: Mapping[int, int] = field(default_factory=dict)  # the new node of each spare token

    def node(self, token: int) -> int | None:
        nodes = self.tokenizer.vocabulary.nodes
        return token if self.graph and nodes.start <= token < nodes.stop else self.standing.get(token)

    def label(self, token: int) -> str:
        node = self.node(token)
        return self.graph.names.shown(node) if self.graph and node else self.tokenizer.label(token)

    def quoted(self, start: int, stop: int | None) -> str:
        return repr(self.tokenizer.decode(self.ids[start:stop]))

    def tokens_named(self, name: str) -> list[int]:
        """A node's token, or those that may begin a text, with or without a space before it."""
        if self.graph:
            node = self.graph.names.token(name)
            spares = [token for token, own in self.standing.items() if own == node]
            if node >= len(self.tokenizer.vocabulary) and not spares:
                raise TruError(f"the new node {name[:200]!r} has no token in this prompt")
            return spares or [node]
        for word, near in self.tokenizer.unknown_words(name).items():
            offer = f"; did you mean {near[0]!r}?" if near else ""
            raise TruError(f"the model does not know the word {word[:200]!r}{offer}")
        spellings = [ids for text in (name, " " + name) if name and len(ids := self.tokenizer.encode(text))]
        if not spellings:
            raise TruError("--why needs a token")
        return [int(ids[0]) for ids in spellings if len(ids) == min(map(len, spellings))]


def _query(suggester: Suggester, text: str) -> Query | None:
    """`user:` settles a name that an item has too."""
    if text in suggester:
        return [text]
    if suggester.of_histories and (
        text.startswith("user:") or (suggester.has_users and text in suggester.users)
    ):
        return text.removeprefix("user:")
    return None


def read_prompt(model: Model, path: PathLike, text: str) -> Prompt:
    """One node, item or user is asked as `tru suggest` asks. Any other text is read as llama.cpp reads it."""
    tokenizer = tokenizer_for(model.vocabulary)
    ids, unknown = tokenizer.prompt(text), tokenizer.unknown_words(text)
    if not model.vocabulary.is_of_nodes:
        return Prompt(tokenizer, ids, unknown)
    suggester, nodes = Suggester(model, beside=path), model.vocabulary.nodes
    if (query := _query(suggester, text)) is None:
        walk = ids[(ids >= nodes.start) & (ids < nodes.stop)].tolist()
        return Prompt(tokenizer, ids, unknown, suggester.graph, walk[-1:])
    (question,) = suggester.questions([query], Wish())[1](slice(None))
    ids, standing = (
        model.vocabulary.opened(question.prompt[None])[0],
        {b: a for a, b in question.spares.items()},
    )
    return Prompt(
        tokenizer, ids, {}, suggester.graph, question.walk.tolist(), question.barred.tolist(), standing
    )
