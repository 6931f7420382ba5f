# SPDX-License-Identifier: GPL-2.0-or-later
"""A sweep's results: as a table, as JSON and as JUnit XML."""

import dataclasses
import json
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from ..common.errors import printable
from ..common.tables import Row, table, yes_or_no

HEADING = ["RULE", "FIRED", "STATUS", "HANG", "SPLAT", "LEFT_BEHIND"]
# Increment it when a member is removed or changes its meaning.
JSON_VERSION = 1


@dataclasses.dataclass
class Pass:
    rule: str
    status: int | None = None
    matched: int = 0
    fired: bool = False
    hang: bool = False
    splat: bool = False
    # Unknown after a hang or splat.
    left: dict[str, int] | None = None
    matches: list[Row] = dataclasses.field(default_factory=list)
    seconds: float = 0
    # vcx's message about a hang or splat.
    message: str | None = None

    def left_in_words(self) -> str:
        return "?" if self.left is None else ", ".join(
            f"{kind}: {count}" for kind, count in self.left.items()) or "-"

    def cells(self) -> list[str]:
        status = "-" if self.status is None else str(self.status)
        return [self.rule, yes_or_no(self.fired), status, yes_or_no(self.hang),
                yes_or_no(self.splat), self.left_in_words()]


@dataclasses.dataclass
class Outcome:
    rule: str
    command: Sequence[str]
    allow_splat: bool
    passes: list[Pass] = dataclasses.field(default_factory=list)
    hazards: bool = False
    # Why the sweep stopped early.
    error: str | None = "the sweep was interrupted"

    def failure_of(self, attempt: Pass) -> str | None:
        if attempt.splat and not self.allow_splat:
            return "splat"
        if attempt.hang:
            return "hang"
        return "left-behind" if attempt.left else None

    def has_failures(self) -> bool:
        return any(map(self.failure_of, self.passes))

    def as_table(self) -> str:
        return table(HEADING, [each.cells() for each in self.passes])

    def as_json(self) -> str:
        return json.dumps({
            "format": "vcx-sweep", "version": JSON_VERSION, "rule": self.rule,
            "command": self.command, "hazards": self.hazards,
            "error": self.error,
            "passes": [{"rule": each.rule, "fired": each.fired,
                        "status": each.status, "hang": each.hang,
                        "splat": each.splat, "left_behind": each.left,
                        "failure": self.failure_of(each),
                        "message": each.message,
                        "seconds": round(each.seconds, 3)}
                       for each in self.passes]}, indent=2)

    def as_junit(self) -> str:
        # XML cannot hold control characters, which printable() escapes.
        title = printable(f"sweep {self.rule}")
        suite = Element("testsuite", name=title)

        def case(name: str, seconds: float = 0) -> Element:
            return SubElement(suite, "testcase", classname=title, name=name,
                              time=f"{seconds:.3f}")

        for each in self.passes:
            element = case(each.rule, each.seconds)
            if kind := self.failure_of(each):
                SubElement(element, "failure", type=kind, message=printable(
                    each.message or f"left behind: {each.left_in_words()}"))
            elif not each.fired:
                SubElement(element, "skipped", message="the rule never fired")
        if self.hazards:
            SubElement(case("hazards"), "failure", type="hazard",
                       message="--check has found a hazard")
        if self.error:
            SubElement(case("sweep"), "error", message=printable(self.error))
        for name, path in (("tests", "*"), ("failures", "*/failure"),
                           ("errors", "*/error"), ("skipped", "*/skipped")):
            suite.set(name, str(len(suite.findall(path))))
        top = Element("testsuites")
        top.append(suite)
        indent(top)
        return str(tostring(top, encoding="us-ascii"), "ascii")
