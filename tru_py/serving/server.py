"""Starting the server."""

import ipaddress
import socket
from collections.abc import Callable
from importlib.util import find_spec

from tru_py.core.aliases import PathLike
from tru_py.core.errors import TruError

SHORTEST_TOKEN = 16  # characters


def _listening(host: str, port: int, has_token: bool) -> tuple[socket.socket, bool]:
    """The socket, and whether only this machine can reach it."""
    try:
        family, *_, address = socket.getaddrinfo(
            host or None, port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE
        )[0]
        if not (is_local := ipaddress.ip_address(address[0]).is_loopback) and not has_token:
            raise TruError(
                f"others can reach {host!r}, and answers disclose users' histories; set TRU_TOKEN to a secret"
            )
        return socket.create_server(address, family=family, backlog=2048), is_local
    except (OSError, OverflowError, UnicodeError) as error:
        raise TruError(
            f"cannot listen on {host!r}, port {port}: {getattr(error, 'strerror', error)}"
        ) from error


def serve(
    model: PathLike,
    *,
    port: int = 8000,
    host: str = "127.0.0.1",
    token: str | None = None,
    say: Callable[[str], None] = print,
) -> None:
    """Answer over HTTP until interrupted. `say` gets the address, and a line for each change of the files."""
    if not (find_spec("fastapi") and find_spec("uvicorn")):
        raise TruError('tru serve needs FastAPI and uvicorn; install tru with its "serve" extra')
    if token is not None and not (len(token) >= SHORTEST_TOKEN and token.isascii() and token.isprintable()):
        raise TruError(f"the token must have at least {SHORTEST_TOKEN} characters, all of ASCII")
    import uvicorn

    from tru_py.serving.guard import Guard
    from tru_py.serving.routes import application
    from tru_py.serving.served import Watched

    listener, is_local = _listening(host, port, token is not None)
    with listener:
        app = Guard(application(Watched(model, say)), token, host if is_local else None)
        say(f"serving on http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}")
        # An access log would hold users' names.
        config = uvicorn.Config(app, log_level="warning", access_log=False, ws="none", proxy_headers=False)
        uvicorn.Server(config).run([listener])
