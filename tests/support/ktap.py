# SPDX-License-Identifier: GPL-2.0-or-later
"""KUnit's results, read from the console so that splats keep their place."""

import re
from typing import NamedTuple

from support.harness import is_kernel_complaint

PREFIX = re.compile(r"<\d+>\[[^]]*\] ")
SUITE = re.compile(r" {4}# Subtest: (\w+)")
CASE = re.compile(r" {4}(ok|not ok) \d+ (\w+)( # SKIP)?")


class Case(NamedTuple):
    passed: bool
    log: list[str]


class Report(NamedTuple):
    cases: dict[str, Case]
    # What the kernel complained of outside every case.
    strays: list[str]


def parse(console):
    """A case passes if it is ok, was not skipped, and the kernel was quiet."""
    report = Report({}, [])
    suite, log = None, []
    for line in console:
        text = PREFIX.sub("", line, count=1)
        log.append(line)
        if match := SUITE.match(text):
            report.strays.extend(filter(is_kernel_complaint, log))
            suite, log = match[1], []
        elif match := CASE.match(text):
            passed = (match[1] == "ok" and not match[3]
                      and not any(map(is_kernel_complaint, log)))
            report.cases[f"{suite}.{match[2]}"] = Case(passed, log)
            log = []
    report.strays.extend(filter(is_kernel_complaint, log))
    return report
