"""Whatever a certificate's text is, the outcome is a report or one TruError."""

import json
from contextlib import suppress
from dataclasses import asdict

import pytest
from certified import opened, report_on, with_record, with_text
from hypothesis import given, settings
from hypothesis import strategies as st

from tru_py import TruError
from tru_py.certification.certificate import MAX_CHARACTERS
from tru_py.storage import keys

extremes = st.sampled_from([0, 1, -1, 2**63 - 1, 10**400, 1e308, -1e308, 5e-324, float("nan"), "", "ct0"])
scalars = extremes | st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5)
values = st.recursive(
    scalars, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=4
)


def survives(container):
    with suppress(TruError):
        report = report_on(container)
        json.dumps(asdict(report), allow_nan=False)
        assert all(isinstance(cell, str) for check in report.checks for cell in check.cells())


@settings(max_examples=300)
@given(st.lists(st.integers(0, 999), min_size=1, max_size=5), values, st.booleans())
def test_any_field_may_be_replaced_or_missing(path, value, remove):
    def change(record):
        for step in path:
            holder, key = (
                record,
                (list(record) if isinstance(record, dict) else range(len(record)))[step % len(record)],
            )
            if not isinstance(record := holder[key], dict | list) or not record:
                break
        holder[key] = value
        if remove:
            del holder[key]

    survives(with_record(opened("ct0", "links"), change))


@settings(max_examples=100)
@given(st.floats(0, 1), st.integers(0, 30), st.text('{}[]",:\\0123456789e-.u\0é', max_size=6))
def test_any_stretch_of_text_may_be_replaced(share, length, patch):
    text = opened("ct0", "links").entries[keys.CERTIFICATE]
    at = int(share * len(text))
    survives(with_text(opened("ct0", "links"), text[:at] + patch + text[at + length :]))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"version":2,"anything":"else"}', "version 2; upgrade tru"),
        ("[" * 100_000, "damaged"),
        (" " * (MAX_CHARACTERS + 1), "the limit is"),
        ("", "damaged"),
    ],
    ids=["newer", "nested", "huge", "empty"],
)
def test_refusals_name_their_cause(text, cause):
    with pytest.raises(TruError, match=cause):
        report_on(with_text(opened("ct0"), text))


def test_a_probe_past_the_vocabulary_is_refused():
    with pytest.raises(TruError, match="tokens or heads that the model lacks"):
        report_on(with_record(opened("ct0"), lambda record: record["probes"][0].update(answer=10**9)))


def test_fields_that_a_later_release_adds_are_ignored():
    assert report_on(with_record(opened("ct0"), lambda record: record.update(signature="..."))).holds
