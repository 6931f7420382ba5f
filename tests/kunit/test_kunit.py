# SPDX-License-Identifier: GPL-2.0-or-later
"""The cases in guest-driver/tests/, each as one test."""

import os
import re

import pytest

import ktap
from debug_kernel import failing
from vcxlib.paths import SOURCE

SEED = int(os.environ.get("VCX_TEST_SEED", "1"))


def declared_cases():
    """pytest wants their names before anything has booted."""
    for path in sorted(SOURCE.glob("guest-driver/tests/*_test.c")):
        for cases, suite in re.findall(
                r'struct kunit_case \w+\[\] = \{(.*?)\.name = "(\w+)"',
                path.read_text(), re.DOTALL):
            for case in re.findall(r"KUNIT_CASE\w*\((\w+)", cases):
                yield f"{suite}.{case}"


CASES = list(declared_cases())


def run_module(guest, name, parameter):
    guest.run(f"insmod /opt/vcx/{name}.ko {parameter}; rmmod {name}",
              timeout=600)


@pytest.fixture(scope="module")
def reports():
    return []


@pytest.fixture
def report(reports, request):
    """The results of the one run that all these tests share."""
    if not reports:
        # If this run does not end, the others need not try.
        reports.append(ktap.Report({}, []))
        guest = request.getfixturevalue("debug_guest")
        # The report puts each complaint down to its own case.
        guest.expect_kernel("")
        run_module(guest, "vcx_ib_test", f"seed={SEED}")
        with failing(guest, "fail_page_alloc", task_filter=1, min_order=1,
                     ignore_gfp_highmem=0):
            run_module(guest, "vcx_consumer_test", f"gid_index={guest.gid}")
        reports[0] = ktap.parse(guest.kernel_log.lines())
    return reports[0]


def test_run_is_complete_and_quiet(report):
    assert sorted(report.cases) == sorted(CASES)
    assert not report.strays


@pytest.mark.parametrize("name", CASES)
def test_case(report, name):
    assert name in report.cases, "it did not run"
    case = report.cases[name]
    print(*case.log, sep="\n")
    if not case.passed:
        pytest.fail(f"{name} failed, was skipped or made the kernel complain",
                    pytrace=False)
