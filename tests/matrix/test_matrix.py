# SPDX-License-Identifier: GPL-2.0-or-later
"""Whole suites on each card, behind an IOMMU, on other Linux and checked."""

import pytest

from support.nested import expect_all_to_pass
from support.profiles import CARDS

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


@pytest.mark.parametrize("name", ROWS)
def test_guest_suite(name, capsys):
    expect_all_to_pass(TESTS, ROWS[name], capsys)


def test_check_raises_no_false_alarm(capsys):
    expect_all_to_pass(CORRECT, {"VCX_TEST_DEVICE": "check=on"}, capsys)
