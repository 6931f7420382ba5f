# SPDX-License-Identifier: GPL-2.0-or-later
"""Other suites' tests, run as one test under other variables."""

import os
import subprocess
import sys

import pytest

from vcxlib.build.paths import SOURCE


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
