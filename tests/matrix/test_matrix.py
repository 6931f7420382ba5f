# SPDX-License-Identifier: GPL-2.0-or-later
"""The whole guest suite on each card, under both drivers."""

import os
import subprocess
import sys

import pytest

from profiles import CARDS
from vcxlib.paths import SOURCE


@pytest.mark.parametrize("name", CARDS)
def test_guest_suite(name, capsys):
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-p", "no:cacheprovider",
         "tests/guest"], cwd=SOURCE, text=True, stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
        env=os.environ | {"VCX_TEST_DEVICE": CARDS[name].properties})
    verdict = done.stdout.splitlines()[-1]
    with capsys.disabled():
        print(f"{verdict} ", end="")
    if done.returncode or not verdict.endswith("0 failed, 0 skipped"):
        pytest.fail(done.stdout, pytrace=False)
