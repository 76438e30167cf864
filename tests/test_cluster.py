"""The same bytes however the work is spread: over threads, processes and a real Dask cluster on loopback."""

import json
import logging
import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack

import pytest
from click.testing import CliRunner
from distributed import Client, WorkerPlugin
from prose import prose, saved

import tru_py
from tru_py.cli.main import tru
from tru_py.core import shards
from tru_py.tokenizing import encoding

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Cluster:
    def __init__(self, folder, stack):
        self.folder, self.stack = folder, stack
        announced = folder / "scheduler.json"
        self.scheduler = self.start("scheduler", "--port", "0", "--scheduler-file", announced)
        deadline = time.monotonic() + 60
        while not (announced.exists() and announced.read_text().endswith("}")):
            assert self.scheduler.poll() is None and time.monotonic() < deadline
            time.sleep(0.05)
        self.address = json.loads(announced.read_text())["address"]
        self.client = stack.enter_context(Client(self.address, set_as_default=False))

    def start(self, *arguments):
        command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK]
        process = self.stack.enter_context(subprocess.Popen(command, cwd=self.folder))
        self.stack.callback(process.kill)
        return process

    def add_workers(self, count):
        options = ["--nthreads", "1", "--no-nanny", "--local-directory", self.folder]
        workers = [self.start("worker", self.address, "--name", f"w{n}", *options) for n in range(count)]
        self.client.wait_for_workers(count, timeout=60)
        return workers


@pytest.fixture
def cluster(tmp_path):
    with ExitStack() as stack:
        yield Cluster(tmp_path, stack)


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return saved(tmp_path_factory.mktemp("corpus") / "stories.txt", prose(300))


def compiled(corpus, folder, **options):
    tru_py.compile(corpus, folder / "model.gguf", **options)
    return (folder / "model.gguf").read_bytes()


@pytest.mark.parametrize("recipe", ["predictive", "ct0"])
def test_a_fresh_process_with_other_threads_gives_the_same_bytes(recipe, corpus, tmp_path):
    threads = dict.fromkeys(("NUMBA_NUM_THREADS", "RAYON_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "3")
    script = "import sys, tru_py; tru_py.compile(sys.argv[1], sys.argv[2], recipe=sys.argv[3])"
    command = [sys.executable, "-c", script, corpus, tmp_path / "fresh.gguf", recipe]
    subprocess.run(command, env=os.environ | threads | {"PYTHONHASHSEED": "7"}, check=True)
    assert (tmp_path / "fresh.gguf").read_bytes() == compiled(corpus, tmp_path, recipe=recipe)


def test_a_cluster_gives_the_same_bytes_also_when_a_worker_dies(cluster, corpus, tmp_path, monkeypatch):
    class DiesMidway(WorkerPlugin):
        def setup(self, worker):
            self.left = 3 if worker.name == "w0" else -1

        def transition(self, key, start, finish, **_):
            self.left -= finish == "executing"
            if self.left == 0:
                os._exit(9)

    choices = [{}, {"tokenizer": "word"}, {"recipe": "ct0"}]
    expected = [compiled(corpus, tmp_path, **options) for options in choices]
    monkeypatch.setattr(encoding, "SHARD", 2000)
    doomed, survivor = cluster.add_workers(2)
    assert [
        compiled(corpus, tmp_path, scheduler=cluster.address, **options) for options in choices
    ] == expected
    done = cluster.client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert min(done.values()) > 3
    cluster.client.register_plugin(DiesMidway())
    assert compiled(corpus, tmp_path, scheduler=cluster.address) == expected[0]
    assert (doomed.poll(), survivor.poll()) == (9, None)


def test_a_cluster_without_workers_is_reported(cluster, corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(shards, "WORKER_SECONDS", 0.5)
    with pytest.raises(tru_py.TruError, match="has no workers"):
        compiled(corpus, tmp_path, scheduler=cluster.address)


@pytest.mark.parametrize("status", ["connecting", "closed"])
def test_a_lost_scheduler_is_reported_without_a_traceback(status, cluster, monkeypatch, caplog):
    monkeypatch.setattr(shards, "CONNECT_SECONDS", 2)
    monkeypatch.setattr(logging.getLogger("distributed"), "propagate", True)
    cluster.client.close()
    with pytest.raises(tru_py.TruError, match="lost the connection"), shards.spread_over(cluster.address):
        client, deadline = shards._cluster.get(), time.monotonic() + 60
        cluster.scheduler.kill()
        while client.status not in (status, "closed"):
            assert time.monotonic() < deadline
            time.sleep(0.01)
        list(shards.map_shards(abs, [1, 2]))
    assert client.status == "closed" and "Traceback" not in caplog.text


def test_an_unreachable_scheduler_is_one_line(corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(shards, "CONNECT_SECONDS", 0.5)
    with socket.socket() as closed:  # bound, so that the port is ours, but not listening
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        command = ["compile", str(corpus), "-o", str(tmp_path / "a.gguf"), "--scheduler", address]
        result = CliRunner().invoke(tru, command)
    assert (result.exit_code, result.stderr) == (2, f"tru: no Dask scheduler answers at {address}\n")
    assert not list(tmp_path.iterdir())
