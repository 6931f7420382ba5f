# SPDX-License-Identifier: GPL-2.0-or-later
"""survey/facts.toml is well formed, and reports are compared rightly."""

import dataclasses
import re
import subprocess
import types

import pytest

from vcxlib.build.paths import SOURCE
from vcxlib.cli import facts

CATALOGUE = facts.read_catalogue()
BY_ID = {fact.id: fact for fact in CATALOGUE.facts}
THREAD = re.compile(r"[\w.-]+/[\w.-]+#\d+")
FACT = facts.Fact("case", "", "", "known", [], "case", {"vendor_err": 0x88})
DIFFERENCE = facts.Difference("odd", "", "", "", {"case": ["vendor_err"]})


def test_the_manual_is_up_to_date():
    subprocess.run([SOURCE / "survey/make-tables", "--check"], check=True)


def test_facts_are_well_formed():
    assert len(BY_ID) == len(CATALOGUE.facts)
    for fact in CATALOGUE.facts:
        assert fact.grade in ("known", "inferred"), fact.id
        assert set(fact.inferred) <= fact.answer.keys(), fact.id
        assert bool(fact.answer) != bool(fact.checked_by), fact.id
        assert (SOURCE / fact.checked_by).exists(), fact.id


def test_sources_can_be_looked_up():
    assert all(fact.sources for fact in CATALOGUE.facts)
    cited = {source for fact in CATALOGUE.facts for source in fact.sources
             if not THREAD.fullmatch(source)}
    assert cited == CATALOGUE.sources.keys()


def test_differences_name_fields_of_facts():
    for difference in CATALOGUE.differences:
        assert difference.driver in ("", "vcx", "mlx5")
        for name, fields in difference.fields.items():
            assert set(fields) <= BY_ID[name].answer.keys(), difference.id


@pytest.mark.parametrize("expected, right, wrong", [
    (0, 0, [1, "none", None]),
    ({"at_least": 3}, 3.5, [2, "none", None]),
    ({"at_least": 1, "at_most": 2}, 2, [0, 3]),
    ({"any_of": [1, "a"]}, "a", [2, None]),
    ({"none_of": [0, "none"]}, 6, [0, "none", None]),
    ({}, {}, [{"a": 1}, None]),
    ({"a": {"at_least": 1}}, {"a": 2}, [{}, {"a": 1, "b": 1}, 1]),
])
def test_matching(expected, right, wrong):
    assert facts.matches(right, expected)
    assert not any(facts.matches(each, expected) for each in wrong)


@pytest.mark.parametrize("observed, changes, said", [
    ({"vendor_err": 0x88}, None, []),
    ({"vendor_err": 0}, None, ["vendor_err is 0x00; a card gives 0x88"]),
    ({}, None, ["vendor_err is missing; a card gives 0x88"]),
    ({"vendor_err": 0}, {}, []),
    ({"vendor_err": 0}, {"driver": "mlx5"},
     ["vendor_err is 0x00; a card gives 0x88"]),
    ({"vendor_err": 0x88}, {}, ["vendor_err is as on a card, despite 'odd'"]),
    ({"vendor_err": 0x88}, {"varies": True}, []),
    ({"skipped": "no QP"}, {}, ["the probe was skipped: no QP"]),
    ({}, {"varies": True}, ["vendor_err is missing; a card gives 0x88"]),
])
def test_surprises(observed, changes, said):
    differences = [] if changes is None else [
        dataclasses.replace(DIFFERENCE, **changes)]
    report = types.SimpleNamespace(loopback=True, probes={"case": observed})
    assert list(facts.surprises(FACT, report, "vcx", differences)) == said
