"""From forms to replies, through `Suggester` and `Scorer`."""

from collections.abc import Sequence
from itertools import islice, zip_longest

from tru_py.core.errors import TruError
from tru_py.serving import forms
from tru_py.serving.served import Served
from tru_py.suggesting.answers import Query, Session
from tru_py.suggesting.ranking import Asked
from tru_py.suggesting.suggester import Suggester

FOUND = 20  # names


def _query(form: forms.AskingForm, of_histories: bool) -> Query:
    if of_histories and form.source is not None:
        raise TruError("this is a model of users and items; give user or items, not source")
    if of_histories or form.user is not None or form.disliked:
        return Session(form.items, form.disliked, form.user)
    if form.source is None and not form.items:
        raise TruError("give a source, or items")
    return [*form.items, *([] if form.source is None else [form.source])]


def _asked(suggester: Suggester, form: forms.AskingForm) -> Asked:
    if form.rows:
        suggester.add(form.rows)
    filters = {"where": form.where, "only": form.only, "exclude": form.exclude}
    wish = suggester.wish(form.k, form.new, again=form.again, why=form.why, **filters)  # type: ignore[arg-type]
    (question,) = suggester.questions([_query(form, suggester.of_histories)], wish)[1](slice(None))
    return question, wish, suggester.graph


def suggested(served: Served, batch: Sequence[forms.AskingForm]) -> list[forms.Suggested | Exception]:
    """One product with the output head answers them all. A bad form fails alone."""
    replies: dict[int, forms.Suggested | Exception] = {}
    forks, asked = [served.suggester() for _ in batch], dict[int, Asked]()
    for at, (fork, form) in enumerate(zip(forks, batch, strict=True)):
        try:
            asked[at] = _asked(fork, form)
        except Exception as error:
            replies[at] = error
    for at, found in zip(asked, forks[0].ranker.answers([*asked.values()]) if asked else (), strict=True):
        replies[at] = forms.Suggested(found.source, found.targets, forks[at].passed_over, forks[at].notes)
    return [replies[at] for at in range(len(batch))]


def similar(served: Served, form: forms.LikeningForm) -> forms.Similar:
    if len(names := [name for name in (form.item, form.node) if name is not None]) != 1:
        raise TruError("give one item, or one node")
    suggester = served.suggester()
    (found,) = suggester.similar(names, form.k, where=form.where, only=form.only, exclude=form.exclude)
    return forms.Similar(found.source, found.targets, suggester.passed_over, suggester.notes)


def scored(served: Served, texts: Sequence[str], tokens: bool, static: bool) -> list[forms.Scored]:
    if sum(map(len, texts)) > forms.MAX_CHARACTERS:
        raise TruError(f"the texts have more than {forms.MAX_CHARACTERS:,} characters in all")
    return [
        forms.Scored(one.log_probability, one.tokens, one.unknown, one.perplexity, one.by_token)
        for one in served.scorer(static).score_each(texts, tokens=tokens)
    ]


def named(served: Served, form: forms.Searching) -> list[forms.Named]:
    suggester, part = served.suggester(), form.text.casefold()
    users = suggester.users if form.users and served.users else ()
    every = zip_longest(users, ()) if form.users else zip_longest(suggester.names, suggester.nodes.titles)
    found = (forms.Named(*pair) for pair in every if any(part in text.casefold() for text in pair if text))
    return list(islice(found, FOUND))
