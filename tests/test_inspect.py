import json
import sys
from dataclasses import replace

import numpy as np
import pytest
from browsers import texts
from certified import input_file, model_file
from click.testing import CliRunner
from models import random_model
from prose import prose, read, saved
from selenium.webdriver.support.ui import WebDriverWait

import tru_py
from tru_py.cli.main import tru
from tru_py.core.anatomy import Anatomy, Neurons
from tru_py.inspection.explanation import SHOWN_TOKENS, explain
from tru_py.inspection.prompts import Prompt
from tru_py.reference.forward import Forward
from tru_py.tokenizing.tokenizer import tokenizer_for

HOSTILE = [
    "</script><script>window.hit=1</script>",
    "<b>bold</b>",
    "<img/src=x/onerror=window.hit=1>",
    "\x1b[31m",
]


def assert_sums_to_the_logits(model, prompt):
    ids = tokenizer_for(model.vocabulary).prompt(prompt)
    found = explain(model, Prompt(tokenizer_for(model.vocabulary), ids), 7)
    logits = Forward(model).logits(ids)[-1]
    total = np.sum([part.logits for part in found.parts], axis=0)
    assert np.allclose(total, logits[[candidate.token for candidate in found.candidates]], atol=1e-8)
    assert np.allclose(total, np.sort(logits)[:-8:-1], atol=1e-8)
    return found


@pytest.mark.parametrize("recipe", ["ct0", "predictive"])
@pytest.mark.parametrize("prompt", ["", "Ada carried the", prose(3, seed=1)], ids=["empty", "short", "long"])
def test_the_parts_sum_to_the_real_logits(recipe, prompt):
    found = assert_sums_to_the_logits(tru_py.load(model_file(recipe)), prompt)
    kinds = {"last token", "retrieval"} | (
        {"prior", "memory", "context", "damping"} if recipe == "predictive" else set()
    )
    assert {part.kind for part in found.parts} == kinds
    assert np.shape(found.attention[0].weights) == (min(len(found.tokens), SHOWN_TOKENS),) * 2


def test_parts_that_the_anatomy_does_not_name_still_count():
    model = random_model(read(input_file("text")).data.vocabulary)
    model = replace(model, anatomy=Anatomy(units=(Neurons(0, 0, 20, "a", ""), Neurons(0, 10, 30, "b", ""))))
    names = [part.title for part in assert_sums_to_the_logits(model, "Ada carried the").parts]
    assert names[1:4] == ["memory: a", "memory: b", "memory: block 0"]


def test_a_fact_comes_from_memory(tmp_path):
    text = saved(tmp_path / "a.txt", "TITAN orbits SATURN\nLUNA orbits EARTH\nIO orbits JUPITER\n" * 30)
    tru_py.compile(text, tmp_path / "m.gguf", tokenizer="word")
    found = tru_py.inspect(tmp_path / "m.gguf", prompt="TITAN orbits", top=50).explanation
    names = [candidate.text for candidate in found.candidates]
    memory = np.sum([part.logits for part in found.parts if part.kind == "memory"], axis=0)
    assert names[0] == "SATURN" and memory[0] > memory[names.index("EARTH")] + 1


@pytest.mark.parametrize("tokenizer", ["word", "bpe"])
def test_a_loser_is_explained_by_phrases_places_and_lines(tmp_path, tokenizer):
    lines = prose(200).splitlines()
    text, prompt = (
        saved(tmp_path / "a.txt", "\n".join(lines)),
        "Gus mended the drum together. Ada carried the",
    )
    tru_py.compile(text, tmp_path / "m.gguf", tokenizer=tokenizer)
    found = tru_py.inspect(tmp_path / "m.gguf", prompt=prompt, top=1, why="mill.", source=text).explanation
    assert found.explained == 1 < found.candidates[1].rank and "mill" in found.candidates[1].text
    found = tru_py.inspect(tmp_path / "m.gguf", prompt=prompt, why="drum", source=text).explanation
    shares = {one.text: one.share for one in found.evidence if one.basis == "logit"}
    memory = next(part for part in found.parts if part.name == "2-token memory")
    assert memory.logits[found.explained] in [shares[key] for key in shares if key.endswith("carried the'")]
    assert any("copied token" in key and key.endswith("mended the drum'") for key in shares)
    pair = [one for one in found.evidence if one.basis == "data"][1]
    cited = [at for at, line in enumerate(lines, 1) for _ in range(line.count("carried the drum"))]
    assert f"comes {text.read_text().count('carried the')} times, {len(cited)} of them" in pair.text
    assert pair.places == tuple(dict.fromkeys(f"{text}:{at}" for at in cited[:3]))


def test_a_link_is_explained_by_the_graph(tmp_path):
    rows = "source,target,time\nann,bo,1\nbo,cy,2\ndi,ann,3\nbo,di,4\n"
    tru_py.compile(saved(tmp_path / "a.csv", rows), model := tmp_path / "m.gguf")
    tru_py.add(model, [("ann", "eve", 5)])

    def facts(why):
        return [one.text for one in tru_py.inspect(model, prompt="ann", why=why).explanation.evidence]

    assert facts("cy") == ["1 shared neighbour: bo"] and "reverse link: it links to ann" in facts("di")
    assert "recent contact: ann linked to it" in facts("eve")


def test_a_node_may_be_named_as_it_was_typed():
    found = tru_py.inspect(model_file("predictive", "links"), prompt="n 3").explanation
    assert found.tokens[-1] == "n 3" and not found.unknown_words


def test_the_command_shows_anatomy_and_certificate():
    arguments = ["inspect", str(model_file("predictive")), "--prompt", "Ada"]
    brief = CliRunner().invoke(tru, arguments).stdout
    assert brief.splitlines()[2].startswith("probability") and "tensor digests" not in brief
    shown = CliRunner().invoke(tru, [*arguments, "--tables"]).stdout
    model = tru_py.load(model_file("predictive"))
    assert all(head.purpose in shown for head in model.anatomy.heads) and "tensor digests" in shown
    found = json.loads(CliRunner().invoke(tru, [*arguments, "--json"]).stdout)
    assert found["anatomy"]["subspaces"].keys() == model.anatomy.subspaces.keys()
    assert found["certificate"]["version"] == 1 and len(found["explanation"]["candidates"]) == 5


def test_a_page_without_plotly_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "plotly", None)
    with pytest.raises(tru_py.TruError, match='"html" extra'):
        tru_py.inspect(model_file("ct0"), html=tmp_path / "page.html")


def test_bad_calls_are_refused():
    path = model_file("ct0")
    with pytest.raises(tru_py.TruError, match="also an input"):
        tru_py.inspect(path, html=path)
    with pytest.raises(tru_py.TruError, match="the model's context is"):
        tru_py.inspect(path, prompt="Ada " * 3000)


@pytest.fixture(scope="module")
def hostile_model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hostile")
    text = saved(folder / "a.txt", (" ".join(HOSTILE) + " plain words\n") * 20)
    tru_py.compile(text, folder / "m.gguf", tokenizer="word")
    return folder / "m.gguf"


def test_escape_codes_stay_text_in_the_terminal(hostile_model):
    done = CliRunner().invoke(
        tru, ["inspect", str(hostile_model), "--prompt", " ".join(HOSTILE) + " \x1b]0;"], color=True
    )
    assert "\x1b" not in done.output and "\\x1b[31m" in done.stdout


def test_the_page_draws_every_plot_and_keeps_tokens_as_text(browser, hostile_model, tmp_path):
    tru_py.inspect(hostile_model, prompt=" ".join(HOSTILE[:3]), top=10, html=tmp_path / "page.html")
    browser.get((tmp_path / "page.html").as_uri())
    drawn = ("#explanation .bars .point", "#attention .hm image", "#spectrum .point", "#map .point")
    WebDriverWait(browser, 60).until(lambda _: all(texts(browser, selector) for selector in drawn))
    for selector in ("th", "#explanation .ytick", "#attention .xtick"):
        assert "<b>bold</b>" in texts(browser, selector)
    assert {HOSTILE[0], "\\x1b[31m"} <= set(texts(browser, "th")) and "tensor digests" in texts(browser, "td")
    assert any(text.startswith("<") for text in texts(browser, "#map .textpoint"))
    assert browser.execute_script("return [window.hit, performance.getEntriesByType('resource')]") == [
        None,
        [],
    ]
    assert not texts(browser, "b, img, [src], a[href]")


def test_the_pages_menu_shows_another_head(browser, tmp_path):
    tru_py.inspect(model_file("ct0", "links"), prompt="n␣1 n␣2 n␣0", html=tmp_path / "page.html")
    browser.get((tmp_path / "page.html").as_uri())
    WebDriverWait(browser, 60).until(lambda _: texts(browser, ".updatemenu-header"))
    click = "[...document.querySelectorAll(arguments[0])].pop().dispatchEvent(new MouseEvent('click'))"
    browser.execute_script(click, ".updatemenu-header")
    browser.execute_script(click, ".updatemenu-dropdown-button")
    shown = "return document.getElementById('attention').data.map(trace => trace.visible)"
    WebDriverWait(browser, 60).until(lambda _: browser.execute_script(shown) == [False, False, False, True])
