"""Identity: the id and the marks of each token, which heads match and memories read."""

from collections.abc import Sequence

from tru_py.core.anatomy import Head
from tru_py.passes.circuit.component import Allotment, Component, Gains
from tru_py.passes.text.identity import Identities
from tru_py.passes.text.prompt import Prompt


class Identity(Component[Identities, Prompt]):
    name = "identity"
    writes = ("token", "constant", "start")

    def lower(self, solution: Identities, gains: Gains, allotment: Allotment) -> Sequence[Head]:
        residual, embedding = allotment.residual, allotment.embedding
        embedding[:, residual["token"]] = solution.ids
        embedding[:, residual.at("constant")], embedding[:, residual.at("start")] = 1, solution.starts
        return ()
