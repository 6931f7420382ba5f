# SPDX-License-Identifier: GPL-2.0-or-later
"""The cases in guest-driver/tests/, each as one test."""

import os
import re

import pytest

from support import ktap
from support.complaints import AFTER_DEATH, DEATH
from support.debug_kernel import failing
from vcxlib.build.paths import SOURCE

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


def start_module(guest, name, parameter=""):
    return guest.start(f"insmod /opt/vcx/{name}.ko {parameter}; rmmod {name}")


def run_module(guest, name, parameter):
    start_module(guest, name, parameter).wait(timeout=600)


def run_on_dead_card(guest):
    reporter = "pci/$(ls /sys/kernel/debug/mlx5) reporter fw_fatal"
    guest.expect_qemu("halted|no command queue", required=False)
    guest.run(f"devlink health set {reporter} auto_recover false")
    job = start_module(guest, "vcx_dead_card_test")
    guest.wait_until(lambda: any("waiting for a fatal error" in line
                                 for line in guest.kernel_log.lines()))
    guest.add_fault("function,count=1")
    job.wait()
    guest.run(f"devlink health set {reporter} auto_recover true; "
              f"devlink health recover {reporter}")
    guest.wait_for_rdma()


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
        run_on_dead_card(guest)
        reports[0] = ktap.parse(
            line for line in guest.kernel_log.lines()
            if not re.search(f"{DEATH}|{AFTER_DEATH}", line))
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
