# SPDX-License-Identifier: GPL-2.0-or-later
"""What real cards do, and how a report of vcx-survey compares with that.

survey/facts.toml explains the keys that these classes are made from.
"""

import dataclasses
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..build.paths import SOURCE
from .survey_file import Fields, Survey

FACTS = SOURCE / "survey/facts.toml"
CONDITIONS = {"at_least", "at_most", "any_of", "none_of"}
# Both ends of a loopback count on one port.
ONLY_BETWEEN_NODES = {"peer_counters"}


@dataclasses.dataclass(frozen=True)
class Fact:
    id: str
    topic: str
    case: str
    grade: str
    sources: list[str]
    # Empty if verbs cannot observe it.
    probe: str
    answer: Fields = dataclasses.field(default_factory=dict)
    inferred: list[str] = dataclasses.field(default_factory=list)
    models: list[str] = dataclasses.field(default_factory=list)
    note: str = ""
    checked_by: str = ""
    lengthy: bool = False


@dataclasses.dataclass(frozen=True)
class Difference:
    id: str
    card: str
    vcx: str
    why: str
    fields: dict[str, list[str]] = dataclasses.field(default_factory=dict)
    driver: str = ""
    varies: bool = False
    closed_by_check: bool = False


@dataclasses.dataclass(frozen=True)
class Catalogue:
    facts: list[Fact]
    differences: list[Difference]
    sources: dict[str, str]


@dataclasses.dataclass(frozen=True)
class Mismatch:
    field: str
    expected: Any
    # None if the probe did not report the field.
    observed: Any

    def __str__(self) -> str:
        return (f"{self.field} is {spell(self.field, self.observed)}; "
                f"a card gives {spell(self.field, self.expected)}")


def read_catalogue(path: Path = FACTS) -> Catalogue:
    data = tomllib.loads(path.read_text("utf-8"))

    def fact(topic: str, keys: Fields) -> Fact:
        probe = keys["id"] if "answer" in keys else ""
        return Fact(**{"topic": topic, "probe": probe, **keys})

    return Catalogue(
        [fact(topic["title"], keys)
         for topic in data["topic"] for keys in topic["fact"]],
        [Difference(**keys) for keys in data["difference"]], data["sources"])


def is_condition(expected: Any) -> bool:
    return isinstance(expected, dict) and bool(CONDITIONS & expected.keys())


def is_range(expected: Any) -> bool:
    return is_condition(expected) and expected.keys() <= {"at_least",
                                                          "at_most"}


def meets(observed: Any, condition: Fields) -> bool:
    if "any_of" in condition:
        return observed in condition["any_of"]
    if "none_of" in condition:
        return observed is not None and observed not in condition["none_of"]
    return (isinstance(observed, int | float)
            and condition.get("at_least", observed) <= observed
            <= condition.get("at_most", observed))


def matches(observed: Any, expected: Any) -> bool:
    if is_condition(expected):
        return meets(observed, expected)
    if isinstance(expected, dict):
        # A counter that is missing from a table has not changed.
        return isinstance(observed, dict) and all(
            matches(observed.get(name, 0), expected.get(name, 0))
            for name in observed.keys() | expected.keys())
    return bool(observed == expected)


def spell(field: str, value: Any) -> str:
    """Put an observed or expected value in words."""
    if is_condition(value):
        return spell_condition(field, value)
    if isinstance(value, dict):
        return "(" + (", ".join(f"{name} {spell(name, count)}" for name, count
                                in value.items()) or "none") + ")"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int) and field.endswith("vendor_err"):
        return f"{value:#04x}"
    return "missing" if value is None else str(value)


def spell_condition(field: str, condition: Fields) -> str:
    if condition.keys() == {"at_least", "at_most"}:
        return f"{condition['at_least']} to {condition['at_most']}"
    (word, operand), = condition.items()
    if word in ("any_of", "none_of"):
        choices = " or ".join(spell(field, each) for each in operand)
        return choices if word == "any_of" else f"not {choices}"
    return f"{word.replace('_', ' ')} {operand}"


def compare(fact: Fact, report: Survey) -> list[Mismatch]:
    """Say in which fields the report departs from a card's answer."""
    observed = report.probes.get(fact.probe, {})
    return [Mismatch(field, expected, observed.get(field))
            for field, expected in fact.answer.items()
            if not (report.loopback and field in ONLY_BETWEEN_NODES)
            and not matches(observed.get(field), expected)]


def surprises(fact: Fact, report: Survey, driver: str,
              differences: list[Difference]) -> Iterator[str]:
    """Say where a report from vcx is not as the catalogue describes it."""
    if reason := report.probes.get(fact.probe, {}).get("skipped"):
        yield f"the probe was skipped: {reason}"
        return
    mismatches = {each.field: each for each in compare(fact, report)}
    known = {field: each for each in differences if each.driver in ("", driver)
             for field in each.fields.get(fact.id, [])}
    for field, mismatch in mismatches.items():
        if field not in known or mismatch.observed is None:
            yield str(mismatch)
    for field, difference in known.items():
        if field not in mismatches and not difference.varies:
            yield f"{field} is as on a card, despite '{difference.id}'"
