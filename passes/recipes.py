"""Choosing the recipe for an input."""

from tru_py.compiled import Compiled
from tru_py.corpus import Corpus
from tru_py.graph import Links
from tru_py.options import Options


def run_recipe(data: Corpus | Links, options: Options) -> Compiled:
    if options.recipe == "ct0":
        from tru_py.passes.ct0 import compile_ct0

        return compile_ct0(data, options)
    if isinstance(data, Links):
        from tru_py.passes.links.recipe import compile_links

        return compile_links(data, options)
    from tru_py.passes.text.recipe import compile_text

    return compile_text(data, options)
