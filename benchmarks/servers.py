"""Model servers on a loopback port, for the length of a block."""

import json
import os
import socket
import subprocess
import time
import urllib.request
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

from tru_py.runtime.installed import program, threads

HOST = "127.0.0.1"
_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return probe.getsockname()[1]


def post(port: int, path: str, **body: Any) -> Any:
    headers = {"Content-Type": "application/json"}
    request = urllib.request.Request(f"http://{HOST}:{port}{path}", json.dumps(body).encode(), headers)
    with _direct.open(request, timeout=600) as answer:
        return json.load(answer)


@contextmanager
def serving(command: list[Any], port: int, health: str, env: dict[str, str] | None = None) -> Iterator[int]:
    quiet = subprocess.DEVNULL
    with subprocess.Popen(list(map(str, command)), stdout=quiet, stderr=quiet, env=env) as server:
        try:
            deadline = time.monotonic() + 120
            while True:
                with suppress(OSError), _direct.open(f"http://{HOST}:{port}{health}", timeout=5):
                    break
                if server.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"{command[0]} did not start")
                time.sleep(0.1)
            yield port
        finally:
            server.terminate()


def llama_server(model: Path, *options: Any) -> AbstractContextManager[int]:
    port = free_port()
    command = [program("llama-server"), "-m", model, "--host", HOST, "--port", port, "-t", threads()]
    return serving([*command, *options], port, "/health")


@contextmanager
def ollama(home: Path) -> Iterator[dict[str, str]]:
    """Yields the environment in which `ollama` reaches this server, which keeps its files in `home`."""
    port = free_port()
    env = os.environ | {
        "HOME": str(home),
        "OLLAMA_MODELS": str(home / "models"),
        "OLLAMA_HOST": f"{HOST}:{port}",
        "OLLAMA_NO_CLOUD": "1",
    }
    with serving(["ollama", "serve"], port, "/", env):
        yield env
