"""Choosing the recipe for an input."""

from dataclasses import replace

from tru_py.core.compiled import Compiled
from tru_py.core.corpus import Corpus
from tru_py.core.histories import Histories
from tru_py.core.links import Links
from tru_py.core.options import Options
from tru_py.passes.common.clifford import in_hermitian_form, with_attention


def _plain(data: Corpus | Links | Histories, options: Options) -> Compiled:
    if options.recipe == "ct0":
        from tru_py.passes.ct0.recipe import compile_ct0

        return compile_ct0(data.corpus() if isinstance(data, Histories) else data, options)
    if isinstance(data, Histories):
        from tru_py.passes.sequence.histories.recipe import compile_histories

        return compile_histories(data, options)
    if isinstance(data, Links):
        from tru_py.passes.links.recipe import compile_links

        return compile_links(data, options)
    from tru_py.passes.sequence.recipe import compile_text

    return compile_text(data, options)


def run_recipe(data: Corpus | Links | Histories, options: Options) -> Compiled:
    compiled = _plain(data, options)
    model = compiled.model
    if options.recipe == "ct0" and options.attention != "dot":
        model = in_hermitian_form(model)
    return replace(compiled, model=with_attention(model, options.attention))
