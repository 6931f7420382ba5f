# SPDX-License-Identifier: GPL-2.0-or-later
"""The cases of verbs-test, each as one test."""

import pytest

from support.cases import OWN, SHARED, run_cases


@pytest.mark.parametrize("case", SHARED)
def test_shared(guest, case):
    run_cases(guest, case)


@pytest.mark.parametrize("case", OWN)
def test_own(vcx_guest, case):
    run_cases(vcx_guest, case)


def test_keys_made_by_command(shared_guest):
    run_cases(shared_guest(driver="vcx", mkey_cache="off"),
              "table_sizes", "table_loaded_in_pieces", "stale_key",
              "region_without_the_right", "reregister_rights_and_pd",
              "reregister_pages", "paged_on_both_sides")


def test_behind_an_iommu(boot, driver):
    guest = boot(driver=driver, iommu=True,
                 device={"umr-relaxed-read": "off",
                         "umr-relaxed-write": "off"})
    group = f"/sys/class/infiniband/{guest.dev}/device/iommu_group"
    # A lazy domain would be "DMA-FQ", and one that is bypassed "identity".
    assert guest.run(f"cat {group}/type").stdout == "DMA\n"

    run_cases(guest, "send_around_mtu", "read_around_mtu", "table_sizes",
              "uneven_lists", "stale_key", "relaxed_ordering",
              "rings_in_huge_pages", "paged_on_both_sides")
