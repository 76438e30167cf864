"""The routes. Each reads the model in service once, so that no answer mixes two."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from importlib import metadata, resources
from typing import Annotated, Any

from fastapi import FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError

from tru_py.core.errors import TruError
from tru_py.serving import answering, forms
from tru_py.serving.batching import Batcher
from tru_py.serving.served import Watched
from tru_py.suggesting.names import UnknownNameError

LOOK_EVERY = 0.5  # seconds, at the files
_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; frame-ancestors 'none'"
)
_PAGE = {
    "/": ("page.html", "text/html"),
    "/page.js": ("page.js", "text/javascript"),
    "/page.css": ("page.css", "text/css"),
}


def _json(reply: object, status: int = 200) -> Response:
    return Response(json.dumps(reply, default=vars, allow_nan=False), status, _HEADERS, "application/json")


async def _refused(request: Request, error: Exception) -> Response:
    """An unknown name gets no near matches, which are slow to find and name other users."""
    if isinstance(error, UnknownNameError):
        return _json(forms.Refused(error.cause), 404)
    if isinstance(error, RequestValidationError):
        causes = (f"{'.'.join(map(str, one['loc']))[:200]}: {one['msg']}" for one in error.errors()[:3])
        return _json(forms.Refused("; ".join(causes)), 422)
    return _json(forms.Refused(str(error)), 400)


def _static(name: str, kind: str) -> Callable[[], Any]:
    content = resources.files(__package__).joinpath(name).read_bytes()

    async def route() -> Response:
        return Response(content, headers=_HEADERS | {"Content-Security-Policy": _POLICY}, media_type=kind)

    return route


def application(watched: Watched) -> FastAPI:
    batcher = Batcher[forms.AskingForm, forms.Suggested](
        lambda batch: answering.suggested(watched.served, batch)
    )
    turn = asyncio.Lock()

    async def in_turn(answer: Callable[..., Any], *arguments: Any) -> Any:
        """One at a time, so that memory does not grow with the clients."""
        async with turn:
            return await asyncio.to_thread(answer, watched.served, *arguments)

    async def watch() -> None:
        while True:
            await asyncio.sleep(LOOK_EVERY)
            await asyncio.to_thread(watched.look)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        tasks = [asyncio.create_task(job) for job in (batcher.run(), watch())]
        yield
        for task in tasks:
            task.cancel()

    app = FastAPI(
        title="tru",
        version=metadata.version("tru-py"),
        lifespan=lifespan,
        docs_url=None,  # its pages load scripts from elsewhere
        redoc_url=None,
        responses={status: {"model": forms.Refused} for status in (400, 401, 403, 404, 413, 422)},
        exception_handlers={TruError: _refused, RequestValidationError: _refused},
    )

    @app.get("/suggest", response_model=forms.Suggested)
    async def suggest(form: Annotated[forms.Asking, Query()]) -> Response:
        """The likeliest items for a user or a session, or targets for a source."""
        return await suggest_by_form(forms.AskingForm(**vars(form)))

    @app.post("/suggest", response_model=forms.Suggested)
    async def suggest_by_form(form: forms.AskingForm) -> Response:
        """The same, with recent rows and lists of names to keep to or leave out."""
        return _json(await batcher.ask(form))

    @app.get("/similar", response_model=forms.Similar)
    async def similar(form: Annotated[forms.Likening, Query()]) -> Response:
        """The items or nodes that are most like one."""
        return await similar_by_form(forms.LikeningForm(**vars(form)))

    @app.post("/similar", response_model=forms.Similar)
    async def similar_by_form(form: forms.LikeningForm) -> Response:
        """The same, with lists of names to keep to or leave out."""
        return _json(await in_turn(answering.similar, form))

    @app.get("/score", response_model=forms.Scored)
    async def score(form: Annotated[forms.Scoring, Query()]) -> Response:
        """The natural log-probability of a text."""
        return _json((await in_turn(answering.scored, [form.text], form.tokens, form.static))[0])

    @app.post("/score", response_model=list[forms.Scored])
    async def score_by_form(form: forms.ScoringForm) -> Response:
        """The same, for several texts."""
        return _json(await in_turn(answering.scored, form.texts, form.tokens, form.static))

    @app.get("/names", response_model=list[forms.Named])
    async def names(form: Annotated[forms.Searching, Query()]) -> Response:
        """The first names or titles that hold a text."""
        return _json(await in_turn(answering.named, form))

    @app.get("/model", response_model=forms.About)
    async def about() -> Response:
        """What is in service."""
        served = watched.served
        return _json(forms.About(served.kind, len(served.model.vocabulary), served.users))

    for path, file in _PAGE.items():
        app.add_api_route(path, _static(*file), include_in_schema=False)
    return app
