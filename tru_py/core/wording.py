"""Counts in words, for summaries and messages."""

from collections.abc import Mapping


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
