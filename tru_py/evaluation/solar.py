"""The solar corpus of CT-0's probes: 4,000 generated sentences over 30 words."""

from collections import defaultdict
from collections.abc import Sequence

Sentence = tuple[str, ...]

SENTENCES = 4000
CLASSES = {
    **dict.fromkeys(("MERCURY", "VENUS", "EARTH", "MARS"), "ROCKY"),
    **dict.fromkeys(("JUPITER", "SATURN"), "GAS_GIANT"),
    **dict.fromkeys(("URANUS", "NEPTUNE"), "ICE_GIANT"),
}
HOSTS = {
    "LUNA": "EARTH",
    **dict.fromkeys(("PHOBOS", "DEIMOS"), "MARS"),
    **dict.fromkeys(("IO", "EUROPA", "GANYMEDE", "CALLISTO"), "JUPITER"),
    "TITAN": "SATURN",
    "TRITON": "NEPTUNE",
}
PLANETS, MOONS = tuple(CLASSES), tuple(HOSTS)
SPACECRAFT = ("VOYAGER_1", "VOYAGER_2", "PIONEER_10")
AMBIGUOUS = ("orbits", "harbors")  # what follows them depends on the word before


class _Xorshift:
    def __init__(self) -> None:
        self.state = 0x5EED

    def below(self, count: int) -> int:
        self.state ^= (self.state << 13) % 2**64
        self.state ^= self.state >> 7
        self.state ^= (self.state << 17) % 2**64
        return self.state % count

    def pick(self, choices: Sequence[str]) -> str:
        return choices[self.below(len(choices))]


def _sentence(draws: _Xorshift) -> Sentence:
    match draws.below(7):
        case 0:
            return draws.pick(PLANETS), "orbits", "SUN"
        case 1:
            return (planet := draws.pick(PLANETS)), "is", CLASSES[planet]
        case 2:
            return (moon := draws.pick(MOONS)), "orbits", HOSTS[moon]
        case 3:
            return HOSTS[moon := draws.pick(MOONS)], "harbors", moon
        case 4:
            first = second = draws.pick(PLANETS)
            while second == first:
                second = draws.pick(PLANETS)
            return draws.pick(SPACECRAFT), "visited", first, second
        case 5:
            inner, flipped = draws.below(7), draws.below(2)
            return PLANETS[inner + flipped], "neighbors", PLANETS[inner + 1 - flipped]
    return "SUN", "is", "STAR"


def _is_held_out(sentence: Sentence) -> bool:
    return "orbits" in sentence and ("URANUS" in sentence or "NEPTUNE" in sentence)


def solar_corpus() -> tuple[list[Sentence], list[Sentence]]:
    """The sentences to compile, and the held-out ones."""
    draws = _Xorshift()
    sentences = [_sentence(draws) for _ in range(SENTENCES)]
    return [one for one in sentences if not _is_held_out(one)], list(filter(_is_held_out, sentences))


def seen_facts(sentences: Sequence[Sentence]) -> dict[Sentence, set[str]]:
    """Every subject and relation that the sentences state of a moon or a planet, with its true answers."""
    facts: dict[Sentence, set[str]] = defaultdict(set)
    for subject, relation, answer, *_ in sentences:
        if subject in CLASSES or subject in HOSTS:
            facts[subject, relation].add(answer)
    return dict(facts)
