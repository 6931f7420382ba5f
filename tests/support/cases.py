# SPDX-License-Identifier: GPL-2.0-or-later
"""The cases of verbs-test.  Those named vcx_* are about vcx_ib alone."""

import re

from support.complaints import expect_refusal
from support.harness import PAGES_BY_MEMORY
from vcxlib.build.paths import SOURCE

CASES = [name for source in sorted((SOURCE / "tests/programs").glob("*.c"))
         for name in re.findall(r"^CASE\((\w+)\)", source.read_text(), re.M)]
if PAGES_BY_MEMORY:
    # Its faults do not say whether the card wants to write.
    CASES.remove("vcx_paged_source_may_be_read_only")
SHARED = [name for name in CASES if not name.startswith("vcx_")]
OWN = [name for name in CASES if name.startswith("vcx_")]
assert SHARED and OWN

KEY = r"key 0x\w+"
ACCESS = r"[lr]key 0x\w+ covers \S+, access"
STALE = f"{KEY} is stale; its index now has {KEY}"
FREE = f"{KEY} is free"
UNKNOWN = f"{KEY} does not exist"
# That depends on whether a cache has kept it.
GONE = f"({FREE}|{UNKNOWN})"
OTHER_PD = rf"{KEY} is in PD 0x\w+, not 0x\w+"
READ_ONLY = f"{KEY} does not grant remote-write"
JUST_PAST = f"{ACCESS} ends 1 byte past it"
OUTSIDE = rf"{ACCESS} (starts \d+ bytes before|ends \d+ bytes past) it"
NO_RECEIVE = "the peer has no receive posted, .* retries ran out"


def no_page(right):
    return f"{KEY} has no {right} page at .* fault was not resolved"


# These break rules on purpose.  The device must name each, and no other.
VIOLATIONS = {
    "address_other_than_the_virtual_one": [OUTSIDE],
    "key_of_another_pd": [OTHER_PD],
    "key_with_wrong_low_byte": [STALE],
    "one_byte_before_the_region": [f"{ACCESS} starts 1 byte before it"],
    "one_byte_past_the_region": [JUST_PAST],
    "paged_address_that_is_not_mapped": [
        no_page("readable"), no_page("writable"), OUTSIDE,
        rf"the table of {KEY} does not reach 0x\w+"],
    "qp_without_the_right": ["the QP does not allow remote-write",
                             "the QP does not allow remote-read"],
    "receive_too_short": [
        "the message is longer than the 511 bytes of its receive buffer"],
    "region_without_the_right": [READ_ONLY,
                                 f"{KEY} does not grant remote-read",
                                 f"{KEY} does not grant local-write"],
    "reregister_pages": [OUTSIDE, GONE],
    "reregister_rights_and_pd": [READ_ONLY, OTHER_PD],
    "rnr_is_retried_until_a_receive_comes": [NO_RECEIVE],
    "rnr_without_retries_fails": [NO_RECEIVE],
    "stale_key": [GONE],
    "unknown_key": [UNKNOWN],
    "vcx_dmabuf": [JUST_PAST],
    "vcx_old_rkey_does_not_open_a_reused_key": [STALE],
    "vcx_paged_partial_reregistration": [OTHER_PD, READ_ONLY],
    "vcx_paged_source_may_be_read_only": [no_page("writable")],
    "vcx_reregistration_keeps_the_key": [OUTSIDE],
    "window_of_type_1": [FREE, JUST_PAST, STALE, UNKNOWN],
    "window_of_type_2": [rf"{KEY} is bound to QP 0x\w+", FREE],
    "xrc_srq_of_another_domain": [
        r"SRQ 0x\w+ is not one that this message may use"],
}
# These make it refuse a command.
REFUSALS = {"cq_does_not_shrink_below_its_contents": "MODIFY_CQ"}


def run_cases(guest, *names):
    for name in names:
        for reason in VIOLATIONS.get(name, []):
            guest.expect_qemu(rf"^vcx: QP 0x\w+ [\w ]+: {reason}$")
    for name in REFUSALS.keys() & names:
        guest.expect_qemu(f"^vcx: {REFUSALS[name]}")
        expect_refusal(guest, REFUSALS[name])
    output = guest.run(["verbs-test", *names]).stdout
    assert re.findall(r"^ok (\w+)$", output, re.M) == list(names)
