# SPDX-License-Identifier: GPL-2.0-or-later
"""The cases of verbs-test.  Those named vcx_* are about vcx_ib alone."""

import re

import pytest

from vcxlib.paths import SOURCE

CASES = [name for source in sorted((SOURCE / "tests/programs").glob("*.c"))
         for name in re.findall(r"^CASE\((\w+)\)", source.read_text(), re.M)]
SHARED = [name for name in CASES if not name.startswith("vcx_")]
OWN = [name for name in CASES if name.startswith("vcx_")]
assert SHARED and OWN

# These break a rule on purpose, and the device says which.
VIOLATIONS = {
    "key_with_wrong_low_byte", "unknown_key", "stale_key", "key_of_another_pd",
    "one_byte_before_the_region", "one_byte_past_the_region",
    "region_without_the_right", "qp_without_the_right", "receive_too_short",
    "address_other_than_the_virtual_one", "reregister_rights_and_pd",
    "reregister_pages", "vcx_reregistration_keeps_the_key",
    "vcx_old_rkey_does_not_open_a_reused_key", "rnr_without_retries_fails",
    "rnr_is_retried_until_a_receive_comes", "vcx_dmabuf",
    "window_of_type_1", "window_of_type_2", "paged_address_that_is_not_mapped",
    "vcx_paged_source_may_be_read_only", "vcx_paged_partial_reregistration",
}
# These make it refuse a command.
REFUSALS = {"cq_does_not_shrink_below_its_contents": "MODIFY_CQ"}


def run_cases(guest, *names):
    if VIOLATIONS.intersection(names):
        guest.expect_qemu(r"^vcx: QP 0x")
    for name in REFUSALS.keys() & names:
        guest.expect_qemu(f"^vcx: {REFUSALS[name]}")
        guest.expect_kernel(f"{REFUSALS[name]}.*failed")
    output = guest.run(["verbs-test", *names]).stdout
    assert re.findall(r"^ok (\w+)$", output, re.M) == list(names)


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


@pytest.mark.lengthy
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
