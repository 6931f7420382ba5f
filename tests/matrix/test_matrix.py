# SPDX-License-Identifier: GPL-2.0-or-later
"""Whole suites on each card, behind an IOMMU, on other Linux and checked."""

import os
import subprocess
import sys

import pytest

from support.profiles import CARDS
from vcxlib.build.paths import SOURCE

TESTS = ["tests/guest", *(f"tests/roce/test_programs.py::test_{name}"
                          for name in ("pingpong", "rping", "perftest"))]
ROWS = {
    **{name: {"VCX_TEST_DEVICE": card.properties}
       for name, card in CARDS.items()},
    "iommu": {"VCX_TEST_IOMMU": "1"},
    "oldest": {"VCX_TEST_KERNEL": "oldest"},
    "newest": {"VCX_TEST_KERNEL": "newest"},
}
# Correct programs, on which any hazard is a false alarm.
CORRECT = [
    *(f"tests/roce/test_{name}.py" for name in (
        "programs", "rdma_core", "nvme", "storage", "wire")),
    *(f"tests/guest/test_{name}.py" for name in (
        "verbs", "queues", "paging", "nvme", "mkey_cache", "stock_tools")),
    # It discards the pages of outstanding WRITEs on purpose.
    "--deselect=tests/guest/test_paging.py::test_zap_after_revoke"]


def expect_all_to_pass(tests, variables, capsys):
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-p", "no:cacheprovider",
         *tests], cwd=SOURCE, text=True, stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
        env=os.environ | {"VCX_TEST_NODE_CPUS": "2"} | variables)
    verdict = done.stdout.splitlines()[-1]
    with capsys.disabled():
        print(f"{verdict} ", end="")
    if done.returncode or not verdict.endswith("0 failed, 0 skipped"):
        pytest.fail(done.stdout, pytrace=False)


@pytest.mark.parametrize("name", ROWS)
def test_guest_suite(name, capsys):
    expect_all_to_pass(TESTS, ROWS[name], capsys)


def test_check_raises_no_false_alarm(capsys):
    expect_all_to_pass(CORRECT, {"VCX_TEST_DEVICE": "check=on"}, capsys)
