"""Run text and graph models of both recipes in other programs, and compare greedy output with tru's.

Usage: python benchmarks/ecosystem.py [RUNTIME...]
"""

import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from clock import print_table
from servers import llama_server, ollama, post

import tru_py
from tru_py.reference.forward import Forward
from tru_py.runtime.installed import program, threads
from tru_py.tokenizing.tokenizer import tokenizer_for

ROOT = Path(__file__).parent.parent
GREEDY = ("--temp", 0, "--repeat-penalty", 1)
TOKENS = 16
TIE = 0.02  # logits this close may swap places when a runtime rounds to f16 or to 8 bits


def output(*command: Any, **options: Any) -> str:
    run = subprocess.run(
        list(map(str, command)), input="", capture_output=True, text=True, check=True, **options
    )
    return run.stdout


def greedy(name: str, model: Path, prompt: str, *options: Any) -> str:
    """More tokens than are compared, since llama.cpp may exit before it has printed the last ones."""
    asked = ("-m", model, "-p", prompt, "-n", 8 * TOKENS)
    return output(program(name), *asked, *GREEDY, "-t", threads(), *options)


def in_completion(model: Path, prompt: str) -> list[str]:
    return [greedy("llama-completion", model, prompt, "-no-cnv", "--no-display-prompt")]


def in_cli(model: Path, prompt: str) -> list[str]:
    shown = greedy("llama-cli", model, prompt, "--single-turn", "--simple-io", "--no-show-timings")
    return [shown.partition(f"> {prompt}")[2].rpartition("Exiting...")[0]]


def in_server(model: Path, prompt: str) -> list[str]:
    with llama_server(model) as port:
        plain = post(port, "/completion", prompt=prompt, n_predict=TOKENS, temperature=0, repeat_penalty=1)
        messages = [{"role": "user", "content": prompt}]
        chat = post(
            port,
            "/v1/chat/completions",
            messages=messages,
            max_tokens=TOKENS,
            temperature=0,
            repeat_penalty=1,
        )
    return [plain["content"], chat["choices"][0]["message"]["content"]]


def in_ollama(model: Path, prompt: str) -> list[str]:
    with tempfile.TemporaryDirectory() as folder, ollama(Path(folder)) as env:
        shutil.copy(model, Path(folder, "model.gguf"))
        settings = {"temperature": 0, "repeat_penalty": 1, "num_predict": TOKENS, "num_thread": threads()}
        shipped = (ROOT / "docs" / "Modelfile").read_text().splitlines()
        lines = [line for line in shipped if "num_predict" not in line]
        lines += [f"PARAMETER {name} {value}" for name, value in settings.items()]
        Path(folder, "Modelfile").write_text("\n".join(lines))
        output("ollama", "create", "mine", cwd=folder, env=env)
        return [output("ollama", "run", "--nowordwrap", "mine", prompt, env=env)]


def in_transformers(model: Path, prompt: str) -> list[str]:
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(model.parent, gguf_file=model.name)
    network = transformers.AutoModelForCausalLM.from_pretrained(model.parent, gguf_file=model.name)
    given = tokenizer(prompt, return_tensors="pt")
    if given.input_ids[0].tolist() != tokenizer_for(tru_py.load(model).vocabulary).prompt(prompt).tolist():
        raise RuntimeError(f"it reads the prompt as {given.input_ids[0].tolist()}")
    ids = network.generate(**given, max_new_tokens=TOKENS, do_sample=False)[0, given.input_ids.shape[1] :]
    return [tokenizer.decode(ids, skip_special_tokens=True)]


RUNTIMES: dict[str, Callable[[Path, str], list[str]]] = {
    "llama-completion": in_completion,
    "llama-cli": in_cli,
    "llama-server": in_server,
    "ollama": in_ollama,
    "transformers": in_transformers,
}


def reference(path: Path, prompt: str) -> tuple[str, int]:
    """tru's greedy text up to its first near tie, and how many tokens that is."""
    model = tru_py.load(path)
    tokenizer = tokenizer_for(model.vocabulary)
    tokens = tru_py.generate(model, prompt, max_tokens=TOKENS, temperature=0, repeat_penalty=1).tokens
    logits = np.sort(Forward(model).logits([*tokenizer.prompt(prompt), *tokens[:-1]])[-len(tokens) :])
    count = int(np.argmax([*(logits[:, -1] - logits[:, -2] < TIE), True]))
    return tokenizer.decode(tokens[:count]), count


def cases(folder: Path) -> list[tuple[str, Path, dict[str, str], list[str]]]:
    """Each input with its options, and prompts of which the one with the fewest near ties is used."""
    sys.path.append(str(ROOT / "tests"))
    from prose import NAMES, prose, stories

    rng = random.Random(0)
    (text := folder / "stories.txt").write_text(prose(300), "utf-8")
    (plain := folder / "plain.txt").write_text("".join(stories(300)), "utf-8")
    links = [(node := rng.randrange(60), (7 * node + int(rng.expovariate(1)) + 1) % 60) for _ in range(3000)]
    (graph := folder / "links.csv").write_text(
        "source,target\n" + "".join(f"page{s},page{t}\n" for s, t in links)
    )
    prompts = [f"Then {name} and Zoë mended the kite together.\n{name} carried the" for name in NAMES]
    return [
        ("text, bpe", text, {}, prompts),
        ("text without end marks, bpe", plain, {}, prompts),
        ("text, word", text, {"tokenizer": "word"}, prompts),
        ("graph", graph, {}, [f"page{node}" for node in range(10)]),
    ]


def verdict(runtime: str, model: Path, prompt: str, expected: str) -> str:
    """Programs trim and pad their output, so white space is left out of the comparison."""
    try:
        found = RUNTIMES[runtime](model, prompt)
    except (OSError, RuntimeError, subprocess.CalledProcessError) as error:
        found = [f"{error} {getattr(error, 'stderr', '')}"]
    wanted = "".join(expected.split())
    if wanted and all("".join(text.split()).startswith(wanted) for text in found):
        return "agrees"
    print(f"{runtime}: expected {json.dumps(expected)}, found {json.dumps(found)}", file=sys.stderr)
    return "FAILS"


def main(runtimes: list[str]) -> None:
    os.environ["TQDM_DISABLE"] = "1"
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "model.gguf")
        for label, source, options, prompts in cases(Path(folder)):
            for recipe in ("predictive", "ct0"):
                tru_py.compile(source, model, recipe=recipe, **options)
                tried = [(*reference(model, prompt), prompt) for prompt in prompts]
                expected, count, prompt = max(tried, key=lambda trial: trial[1])
                verdicts = {runtime: verdict(runtime, model, prompt, expected) for runtime in runtimes}
                rows.append({"Input": label, "Recipe": recipe, "Tokens compared": count, **verdicts})
    print_table(rows)
    sys.exit(any("FAILS" in row.values() for row in rows))


if __name__ == "__main__":
    if not set(sys.argv[1:]) <= RUNTIMES.keys():
        sys.exit(f"Name any of: {', '.join(RUNTIMES)}")
    main(sys.argv[1:] or list(RUNTIMES))
