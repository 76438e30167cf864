"""Counts in words, for summaries and messages."""

from collections.abc import Mapping, Sequence


def plural(count: int, noun: str) -> str:
    """As in "1 file" and "2,000 files". Where a phrase goes on after its noun, "(s)" marks the place."""
    marked = noun if "(s)" in noun else f"{noun}(s)"
    return f"{count:,} {marked.replace('(s)', '' if count == 1 else 's')}"


def counted(counts: Mapping[str, int]) -> str:
    """As in "1 document, 5,000 tokens", from the keys of a summary's counts."""
    phrases = {name: name.replace("_", " ") for name in counts}
    return ", ".join(
        plural(count, phrases[name][:-1]) if name.endswith("s") else f"{count:,} {phrases[name]}"
        for name, count in counts.items()
    )


def first_few(names: Sequence[str], most: int = 3) -> str:
    return ", ".join(names[:most]) + ", …" * (len(names) > most)


def left_out(count: int, what: str) -> list[str]:
    """A line for the summary, unless there is nothing to count."""
    return [f"left out: {plural(count, what)}"] if count else []
