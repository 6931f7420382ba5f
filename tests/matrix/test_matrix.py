# SPDX-License-Identifier: GPL-2.0-or-later
"""The whole guest suite on each card, behind an IOMMU and on newer Linux."""

import os
import subprocess
import sys

import pytest

from profiles import CARDS
from vcxlib.paths import SOURCE

TESTS = ["tests/guest", *(f"tests/roce/test_programs.py::test_{name}"
                          for name in ("pingpong", "rping", "perftest"))]
ROWS = {
    **{name: {"VCX_TEST_DEVICE": card.properties}
       for name, card in CARDS.items()},
    "iommu": {"VCX_TEST_IOMMU": "1"},
    "newest": {"VCX_TEST_KERNEL": "newest"},
}


@pytest.mark.parametrize("name", ROWS)
def test_guest_suite(name, capsys):
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-p", "no:cacheprovider",
         *TESTS], cwd=SOURCE, text=True, stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
        env=os.environ | ROWS[name])
    verdict = done.stdout.splitlines()[-1]
    with capsys.disabled():
        print(f"{verdict} ", end="")
    if done.returncode or not verdict.endswith("0 failed, 0 skipped"):
        pytest.fail(done.stdout, pytrace=False)
