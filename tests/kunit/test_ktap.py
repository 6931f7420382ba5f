# SPDX-License-Identifier: GPL-2.0-or-later
"""The reader of KUnit's results lets nothing bad through."""

from support import ktap

CONSOLE = """\
<4>[    1.0] WARNING: before any suite
<6>[    1.1] KTAP version 1
<6>[    1.1]     # Subtest: suite
<6>[    1.2]     ok 1 good
<6>[    1.3]     not ok 2 bad
<6>[    1.4]     ok 3 skipped # SKIP no device
<3>[    1.5] BUG: KASAN: slab-use-after-free
<6>[    1.6]     ok 4 noisy
<6>[    1.7]     ok 5 good_again
<6>[    1.8] not ok 1 suite
<4>[    1.9] WARNING: after the last case
""".splitlines()


def test_only_a_quiet_ok_passes():
    cases = ktap.parse(CONSOLE).cases
    assert {name: case.passed for name, case in cases.items()} == {
        "suite.good": True, "suite.bad": False, "suite.skipped": False,
        "suite.noisy": False, "suite.good_again": True}


def test_splats_outside_cases_are_kept():
    assert ktap.parse(CONSOLE).strays == [CONSOLE[0], CONSOLE[-1]]
