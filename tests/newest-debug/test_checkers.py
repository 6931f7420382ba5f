# SPDX-License-Identifier: GPL-2.0-or-later
"""vcx_ib under the newest kernel's KASAN and lockdep.

There it maps the pages of a paged MR itself, which is a half of odp_pages.c
that the usual debug kernel never runs.
"""

from support.cases import CASES, run_cases
from support.nested import expect_all_to_pass
from vcxlib.build.paths import BUILD

KERNEL = "newest-debug"
VARIABLES = {"VCX_TEST_KERNEL": KERNEL}


def test_paged_cases_behind_an_iommu(boot):
    guest = boot(driver="vcx", kernel=KERNEL, mkey_cache="cold", iommu=True)
    assert "HAVE_ODP_HMM_DMA_MAP" in (
        BUILD / f"{KERNEL}-module/vcx_features.h").read_text()
    guest.run("grep -w kasan_report /proc/kallsyms")
    for name in CASES:
        if "paged" in name:
            run_cases(guest, name)
    guest.run("grep 'debug_locks: *1' /proc/lockdep_stats")


def test_paging(capsys):
    expect_all_to_pass(
        ["tests/guest/test_paging.py", "tests/guest/test_misuse.py",
         "tests/guest/test_random_verbs.py", "-k", "not mlx5"],
        VARIABLES, capsys)


def test_kunit(capsys):
    expect_all_to_pass(["tests/kunit/test_kunit.py"], VARIABLES, capsys)
