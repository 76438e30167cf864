"""Requests a second and latency of `tru serve` on loopback, beside llama-server on the same prompts.

python benchmarks/serving.py TABLE

It needs wrk on PATH.
"""

import json
import re
import sys
import tempfile
from pathlib import Path
from typing import Any
from urllib.parse import quote

from clock import TRU, print_table, timed
from servers import HOST, free_port, llama_server, serving

import tru_py

SECONDS, CLIENTS, USERS = 10, (1, 16, 32), 5000
# Each line of the file is a path, and perhaps a tab and a body.
SCRIPT = """
local requests, at = {}, 0
function init(arguments)
  for line in io.lines(arguments[1]) do
    local path, body = line:match("([^\\t]*)\\t?(.*)")
    local headers = {["Content-Type"] = "application/json"}
    table.insert(requests, wrk.format(body == "" and "GET" or "POST", path, headers, body))
  end
end
function request() at = at % #requests + 1; return requests[at] end
"""


def load(port: int, clients: int, lines: list[str], folder: Path) -> dict[str, Any]:
    (script := folder / "requests.lua").write_text(SCRIPT)
    (requests := folder / "requests.txt").write_text("\n".join(lines))
    options = ["-t1", f"-c{clients}", f"-d{SECONDS}", "--timeout", 10, "--latency", "-s", script]
    said = timed(["wrk", *options, f"http://{HOST}:{port}", "--", requests]).output
    if "Non-2xx" in said or "Socket errors" in said:
        sys.exit(said)
    figures = dict(re.findall(r"(50%|99%|Requests/sec):? +(\S+)", said))
    return {
        "clients": clients,
        "a second": round(float(figures["Requests/sec"])),
        "p50": figures["50%"],
        "p99": figures["99%"],
    }


def resident_megabytes(port: int) -> int:
    processes = timed(["ps", "-eo", "rss,args", "-ww"]).output.splitlines()
    return next(int(line.split()[0]) for line in processes if line.endswith(f"--port {port}")) // 1000


def main(table: Path, folder: Path) -> None:
    tru_py.compile(table, model := folder / "model.gguf", format="histories")
    asked, rows = tru_py.suggest(model, *list(tru_py.Suggester(model).users)[:USERS]), []
    with serving([TRU, "serve", model, "--port", port := free_port()], port, "/model"):
        paths = [f"/suggest?user={quote(one.source)}&k=10" for one in asked]
        for clients, why in (*((clients, False) for clients in CLIENTS), (CLIENTS[1], True)):
            figures = load(port, clients, [path + "&why=true" * why for path in paths], folder)
            rows.append(
                {"server": "tru serve" + ", with reasons" * why, **figures, "MB": resident_megabytes(port)}
            )
    fields = {"n_predict": 1, "n_probs": 10, "cache_prompt": False}
    bodies = [f"/completion\t{json.dumps({'prompt': one.prompt, **fields})}" for one in asked]
    with llama_server(model, "-np", CLIENTS[1], "-c", 2048 * CLIENTS[1]) as port:
        rows += [{"server": "llama-server", **load(port, clients, bodies, folder)} for clients in CLIENTS[:2]]
    print_table(rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), Path(scratch))
