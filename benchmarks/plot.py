"""Draw docs/perplexity.png from the table of docs/figures.md that sets perplexity against build time."""

from pathlib import Path

from matplotlib.figure import Figure

DOCS = Path(__file__).parent.parent / "docs"
COLOURS = {"tru": "#1f5fbf", "KenLM": "#b3541e", "Transformer": "#555555"}


def rows() -> list[tuple[str, float, float]]:
    section = (DOCS / "figures.md").read_text("utf-8").split("## Against build time")[1].split("\n## ")[0]
    cells = [line.split("|")[1:4] for line in section.splitlines() if line.startswith("|")][2:]
    return [(name.strip(), float(seconds.replace(",", "")), float(value)) for name, seconds, value in cells]


def main() -> None:
    figure = Figure(figsize=(7.5, 4.2), layout="constrained")
    axes = figure.subplots()
    for name, seconds, perplexity in rows():
        colour = next(colour for peer, colour in COLOURS.items() if name.startswith(peer))
        axes.scatter(seconds, perplexity, color=colour)
        offset, side = ((-7, -3), "right") if seconds > 200 or name == "tru" else ((7, 1), "left")
        label = name.replace("`", "")
        axes.annotate(label, (seconds, perplexity), offset, textcoords="offset points", ha=side, color=colour)
    axes.set(xscale="log", xlabel="Build time on two cores, seconds", ylabel="Penn Treebank test perplexity")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(DOCS / "perplexity.png", dpi=110)


if __name__ == "__main__":
    main()
