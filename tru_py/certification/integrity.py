"""The predicates on a file's bytes."""

from collections.abc import Iterator

from tru_py.certification.certificate import CHECKSUM, Certificate, Digests, checksum_of
from tru_py.certification.digests import digests_of
from tru_py.certification.report import Check, at_most
from tru_py.storage import keys
from tru_py.storage.container import Container


def _same(predicate: str, found: str, expected: object) -> Check:
    return Check(predicate, found[:12], f"= {str(expected)[:12]}", "holds" if found == expected else "fails")


def _tensors(found: Digests, expected: Digests) -> Check:
    """A tensor of the recorded shape in another type is derived: no digest can vouch for it."""
    altered, derived = sorted(found.tensors.keys() ^ expected.tensors.keys()), []
    for name in sorted(found.tensors.keys() & expected.tensors.keys()):
        now, then = found.tensors[name], expected.tensors[name]
        if now.type != then.type and now.shape == then.shape:
            derived.append(now.type)
        elif now != then:
            altered.append(name)
    if altered:
        return at_most("tensor digests", len(altered), 0, f"altered: {', '.join(altered[:3])}")
    if derived:
        note = f"{len(derived)} of {len(found.tensors)} tensors are now {', '.join(sorted(set(derived)))}"
        return Check("tensor digests", 0.0, "<= 0", "derived", f"{note}; the probes judge those")
    return at_most("tensor digests", 0, 0, f"altered, of {len(found.tensors)}")


def integrity(container: Container, certificate: Certificate) -> Iterator[Check]:
    found, expected = digests_of(container), certificate.digests
    yield _same(
        "certificate digest",
        checksum_of(container.entries[keys.CERTIFICATE]),
        container.entries.get(CHECKSUM),
    )
    yield _tensors(found, expected)
    yield _same("tokenizer digest", found.tokenizer, expected.tokenizer)
    yield _same("architecture digest", found.architecture, expected.architecture)
