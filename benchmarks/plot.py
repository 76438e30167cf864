"""Draw docs/perplexity.png from the rows of docs/figures.md for Linux's C."""

import re
from pathlib import Path

from matplotlib.figure import Figure

DOCS = Path(__file__).parent.parent / "docs"


def main() -> None:
    text = (DOCS / "figures.md").read_text("utf-8")
    rows = re.findall(r"(?m)^\| linux-c-\S+ \| ([\d.]+) \| ([\d.]+) \| \S+ \| ([\d.]+) \|", text)
    ours, theirs, sizes = ([float(cell) for cell in column] for column in zip(*rows, strict=True))
    figure = Figure(figsize=(6.5, 3.8), layout="constrained")
    axes = figure.subplots()
    axes.plot(sizes, theirs, "o-", color="#b3541e", label="KenLM's 5-gram")
    axes.plot(sizes, ours, "o-", color="#1f5fbf", label="tru")
    axes.set(
        xscale="log",
        yscale="log",
        xlabel="Linux C compiled, MB",
        ylabel="Test perplexity, on the same tokens",
    )
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(DOCS / "perplexity.png", dpi=110)


if __name__ == "__main__":
    main()
