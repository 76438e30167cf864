"""tru serve, as a process on a loopback port."""

import json
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection

import pytest
from browsers import texts
from click.testing import CliRunner
from graphs import write_messages
from prose import stories
from selenium.webdriver import Keys
from selenium.webdriver.support.ui import Select, WebDriverWait
from shoppers import saved, viewings
from test_suggest import targets

import tru_py
from tru_py.cli.main import tru
from tru_py.serving.guard import MAX_BODY
from tru_py.serving.served import Watched

HOSTILE, TOKEN = "<img src=x onerror=window.hit=1>", "a-secret-of-some-length"
TRU = [sys.executable, "-c", "from tru_py.cli.start import main; main()"]


@contextmanager
def serving(model, token=""):
    command, environment = [*TRU, "serve", model, "--port", "0"], os.environ | {"TRU_TOKEN": token}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as server:
        try:
            yield int(server.stderr.readline().rpartition(":")[2])
        finally:
            server.terminate()
        assert "Traceback" not in server.stderr.read()


def ask(port, path, body=None, **headers):
    with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        content = body if body is None or isinstance(body, bytes) else json.dumps(body)
        connection.request(
            "GET" if body is None else "POST", path, content, {"Content-Type": "application/json", **headers}
        )
        reply = connection.getresponse()
        return reply.status, json.load(reply)


def listed(port, *request):
    status, reply = ask(port, *request)
    assert status == 200, reply
    return [one["target"] for one in reply["targets"]]


@pytest.fixture(scope="module")
def films(tmp_path_factory):
    folder = tmp_path_factory.mktemp("serve")
    titles = [(f"film {at}", f"{HOSTILE} {at}", ("odd", "even")[at % 2 == 0]) for at in range(200)]
    items = saved(folder / "items.csv", titles, "item,title,parity")
    return tru_py.compile(saved(folder / "a.csv", viewings()), folder / "a.gguf", items=items).output


@pytest.fixture(scope="module")
def port(films):
    with serving(films) as found:
        yield found


def test_answers_are_those_of_the_suggester(port, films):
    users = [f"viewer{at}" for at in range(40)]
    with ThreadPoolExecutor(16) as clients:
        served = list(clients.map(lambda user: listed(port, f"/suggest?user={user}&k=3"), users))
    assert served == list(map(targets, tru_py.suggest(films, *users, k=3)))
    _, reply = ask(port, "/suggest?items=film+3&items=gone&where=parity%3Dodd&why=true")
    [expected] = tru_py.suggest(films, ["film 3"], where="parity=odd", why=True)
    assert [(one["title"], one["why"]["text"]) for one in reply["targets"]] == [
        (one.title, one.why.text) for one in expected.targets
    ]
    assert reply["passed_over"] == ["gone"]
    assert listed(port, "/similar?item=film+3") == targets(tru_py.similar(films, "film 3")[0])


def test_a_form_has_rows_and_filters_that_last_one_request(port):
    before = listed(port, "/suggest?user=viewer1")
    form = {
        "user": "viewer1",
        "rows": [["viewer1", before[0], "2040-01-01"]],
        "only": before[:4],
        "except": before[1:2],
    }
    assert sorted(listed(port, "/suggest", form)) == sorted(before[2:4])
    assert listed(port, "/suggest?user=viewer1") == before
    assert listed(port, "/similar", {"item": "film 3", "only": ["film 9"]}) == ["film 9"]


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("/suggest?user=viewer", None, 404, "there is no user 'viewer'"),
        ("/similar?item=x", None, 404, "no item 'x'"),
        ("/suggest?user=viewer1&k=1001", None, 422, "k: Input should be less than"),
        ("/suggest?usr=viewer1", None, 422, "usr"),
        ("/suggest?source=a", None, 400, "not source"),
        ("/suggest?where=colour%3Dred", None, 400, "no column 'colour'"),
        ("/score?text=a", None, 400, "use /suggest"),
        ("/suggest", {"items": ["a"] * 2001}, 422, "at most 2000"),
        ("/suggest", {"rows": ["a.csv"]}, 422, "rows.0"),
        ("/suggest", {"rows": [["u", "film 1", "soon"]]}, 400, "soon"),
        ("/suggest", b'{"k": NaN}', 422, "k"),
        ("/suggest", b"{", 422, "JSON"),
        pytest.param("/suggest", b" " * (MAX_BODY + 1), 413, "MiB", id="large"),
    ],
)
def test_a_bad_request_gets_its_cause(port, path, body, status, cause):
    found, reply = ask(port, path, body)
    assert found == status and cause in reply["detail"] and "viewer1" not in reply["detail"]


def test_openapi_describes_every_route(port):
    described = ask(port, "/openapi.json")[1]
    assert described["paths"].keys() == {"/suggest", "/similar", "/score", "/names", "/model"}
    assert {"rows", "except"} < described["components"]["schemas"]["AskingForm"]["properties"].keys()


def test_loopback_refuses_a_foreign_host_and_other_addresses_need_a_token(port, films):
    assert [ask(port, "/model", Host=host)[0] for host in ("shop.example", f"localhost:{port}")] == [403, 200]
    for token, message in (("", "set TRU_TOKEN"), ("short", "at least 16")):
        assert (
            message
            in CliRunner().invoke(tru, ["serve", films, "--host", "0.0.0.0"], env={"TRU_TOKEN": token}).stderr
        )
    assert "cannot listen" in CliRunner().invoke(tru, ["serve", films, "--port", str(port)]).stderr


def test_it_follows_its_files_with_no_failed_request(tmp_path):
    tru_py.compile(table := write_messages(tmp_path / "a.csv"), model := tmp_path / "a.gguf")

    def until_it_suggests(name):
        deadline = time.monotonic() + 60
        while name not in listed(port, "/suggest?source=p3&k=1000"):
            assert time.monotonic() < deadline

    with serving(model) as port, ThreadPoolExecutor(1) as client:
        waiting = client.submit(until_it_suggests, "added")
        tru_py.add(model, [("p3", "added", 5000)])
        waiting.result()
        waiting = client.submit(until_it_suggests, "compiled")
        tru_py.compile(
            [table, saved(tmp_path / "b.csv", [("p3", "compiled", 5000)], "source,target,time")], model
        )
        waiting.result()


def test_a_model_is_never_paired_with_anothers_users(films, tmp_path):
    other = tru_py.compile(saved(tmp_path / "b.csv", viewings(50)), tmp_path / "b.gguf").output
    for suffix in ("", ".histories"):
        shutil.copy(films + suffix, tmp_path / f"a.gguf{suffix}")
    watched, users = Watched(tmp_path / "a.gguf", (said := []).append), []
    for suffix in ("", ".histories"):
        os.replace(other + suffix, tmp_path / f"a.gguf{suffix}")
        watched.look()
        users.append(watched.served.users)
    assert users == [400, 50] and "belongs to another model" in said[0]


def test_a_file_that_is_written_over_leaves_the_last_model_whole(tmp_path):
    tru_py.compile(tru_py.Text(stories(20)), model := tmp_path / "a.gguf", precision="f32")
    watched = Watched(model, (said := []).append)
    before = watched.served.scorer(static=False).score("Ada went home.")
    model.write_bytes(bytes(model.stat().st_size))
    watched.look()
    assert watched.served.scorer(static=False).score("Ada went home.") == before and "not a GGUF" in said[0]


def test_text_is_scored_as_the_scorer_scores_it(tmp_path):
    model = tru_py.compile(tru_py.Text(stories(100)), tmp_path / "a.gguf").output
    with serving(model) as port:
        _, one = ask(port, "/score?text=Ada+went+home.&tokens=true")
        _, several = ask(port, "/score", {"texts": ["", "the kite"], "static": True})
        assert ask(port, "/suggest?user=a")[0] == 400
    expected = tru_py.Scorer(model).score("Ada went home.")
    assert (one["log_probability"], len(one["by_token"])) == (
        pytest.approx(expected.log_probability),
        expected.tokens,
    )
    assert several[1]["perplexity"] == pytest.approx(
        tru_py.Scorer(model, static=True).score("the kite").perplexity, rel=1e-4
    )


def test_the_page_asks_for_the_token_and_shows_names_as_text(browser, films):
    def enter(field, text):
        box = WebDriverWait(browser, 30).until(
            lambda _: (box := browser.find_element("id", field)).is_displayed() and box
        )
        box.clear()
        box.send_keys(text, Keys.ENTER)

    with serving(films, TOKEN) as port:
        statuses = [
            ask(port, "/model", Authorization=f"Bearer {given}")[0] for given in ("", TOKEN[:-1], TOKEN)
        ]
        assert statuses == [401, 401, 200]
        browser.get(f"http://127.0.0.1:{port}/")
        enter("token", TOKEN)
        enter("name", "viewer1")
        WebDriverWait(browser, 30).until(lambda _: "why" in texts(browser, "th"))
        [expected] = tru_py.suggest(films, "viewer1", why=True)
        assert texts(browser, "td:nth-child(3)") == [one.title for one in expected.targets]
        assert texts(browser, "td:last-child")[0] == expected.targets[0].why.text
        Select(browser.find_element("id", "mode")).select_by_index(2)
        enter("name", f"{HOSTILE} 3")
        WebDriverWait(browser, 30).until(lambda _: "similarity" in texts(browser, "th"))
        assert not texts(browser, "img") and browser.execute_script("return window.hit") is None
