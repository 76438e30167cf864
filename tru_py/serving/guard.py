"""What is refused before any route sees it: a foreign Host, a missing token, a large body."""

import re
from secrets import compare_digest

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_BODY = 2**21  # bytes
_OPEN = ("/", "/page.js", "/page.css")  # these hold no data, and ask for the token


class Guard:
    def __init__(self, app: ASGIApp, token: str | None, loopback: str | None) -> None:
        """On `loopback`, a page of another site could otherwise point its own name at this server."""
        self._app, self._token = app, token
        self._hosts = loopback and {"localhost", "127.0.0.1", "[::1]", loopback.lower()}

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        headers = Headers(scope=scope)
        if self._hosts and re.sub(r":\d+$", "", headers.get("host", "").lower()) not in self._hosts:
            return JSONResponse({"detail": "the Host header must name localhost"}, 403)
        scheme, _, given = headers.get("authorization", "").partition(" ")
        is_right = scheme.lower() == "bearer" and compare_digest(given.encode(), (self._token or "").encode())
        if self._token and not is_right and scope["path"] not in _OPEN:
            detail = "send the token, as Authorization: Bearer TOKEN"
            return JSONResponse({"detail": detail}, 401, {"WWW-Authenticate": "Bearer"})
        return None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        size = 0

        async def counted() -> Message:
            nonlocal size
            message = await receive()
            if (size := size + len(message.get("body", b""))) > MAX_BODY:
                raise HTTPException(413, f"the body is over {MAX_BODY >> 20} MiB")
            return message

        refusal = self._refusal(scope) if scope["type"] == "http" else None
        await (refusal or self._app)(scope, counted, send)
