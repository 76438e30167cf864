"""KenLM's 5-gram as a peer: its build time on raw text, and its perplexity on tru's tokens."""

import re
import subprocess
from pathlib import Path

import numpy as np
from clock import Run, timed

from tru_py.core.aliases import Array
from tru_py.metrics.text import WINDOW, windows

LMPLZ = ("lmplz", "-o", "5", "-S", "2G", "--discount_fallback")
_CACHE_ORDERS = 3
_LINE = 1 << 16  # tokens; line breaks are tokens of their own, so KenLM's sentences need not end at them


def renamed(text: bytes) -> bytes:
    """lmplz refuses its own three symbols."""
    return re.sub(rb"<(unk|/?s)>", rb"[\1]", text)


def build(text: Path, scratch: Path) -> Run:
    """Time lmplz on the raw text."""
    given, arpa = scratch / "renamed.txt", scratch / "text.arpa"
    given.write_bytes(renamed(text.read_bytes()))
    run = timed([*LMPLZ, "-T", scratch, "--text", given, "--arpa", arpa])
    given.unlink()
    arpa.unlink()
    return run


def judged_positions(length: int) -> Array:
    """The positions of a stream whose tokens `llama-perplexity -c 512` scores."""
    return np.concatenate([np.arange(w.first, w.stop) for w in windows(length, WINDOW, every_token=False)])


def _as_text(ids: Array, line: int) -> str:
    return "".join(" ".join(map(str, ids[at : at + line].tolist())) + "\n" for at in range(0, len(ids), line))


def log_probabilities(train: Array, test: Array, scratch: Path) -> Array:
    """The natural log of the probability of each test token, under a 5-gram of the training tokens."""
    arpa = scratch / "tokens.arpa"
    build = [*LMPLZ, "-T", str(scratch), "--arpa", str(arpa)]
    subprocess.run(build, input=_as_text(train, _LINE), text=True, capture_output=True, check=True)
    query = ["query", "-v", "word", str(arpa)]
    scored = subprocess.run(
        query, input=_as_text(test, len(test)), text=True, capture_output=True, check=True
    )
    arpa.unlink()
    return np.log(10) * np.array([float(word.split()[-1]) for word in scored.stdout.split("\t")[: len(test)]])


def with_cache(plain: Array, test: Array, positions: Array) -> float:
    """Mixed with the frequencies of the window's earlier tokens, and of what followed the last one and two.

    The weights are the best for these very positions, which favours KenLM.
    """
    shares = np.repeat(np.exp(plain[positions])[:, None], 1 + _CACHE_ORDERS, axis=1)
    for row, at in zip(shares, positions, strict=True):
        earlier = np.arange(at - at % WINDOW + _CACHE_ORDERS, at)
        for order in range(1, 1 + _CACHE_ORDERS):
            row[order] = np.mean(test[earlier] == test[at]) if len(earlier) else row[0]
            earlier = earlier[test[earlier - order] == test[at - order]]
    weights = np.full(shares.shape[1], 1 / shares.shape[1])
    for _ in range(100):
        weights *= (shares / (shares @ weights)[:, None]).mean(axis=0)
    return float(np.exp(-np.log(shares @ weights).mean()))


def perplexities(train: Array, test: Array, scratch: Path) -> tuple[float, float, float]:
    """At the positions that llama-perplexity scores, alone and with a cache; and alone at all positions."""
    plain, positions = log_probabilities(train, test, scratch), judged_positions(len(test))
    alone, everywhere = (float(np.exp(-found.mean())) for found in (plain[positions], plain[1:]))
    return alone, with_cache(plain, test, positions), everywhere
