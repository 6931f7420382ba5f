# SPDX-License-Identifier: GPL-2.0-or-later
"""The cases of misuse-test: what an unprivileged user cannot do to vcx_ib."""

import re

import pytest

from support.harness import DEBUG_KERNEL, PAGES_BY_MEMORY
from support.mkeys import (assert_stock_agrees, objects, objects_but_keys,
                           scenario_guest)
from vcxlib.build.paths import SOURCE

# These need the adapter's help, and have tests of their own below.
STAGED = {"faulting_window_is_rebound", "refused_destruction_unpins",
          "running_qp_keeps_its_queues_pinned"}
CASES = [name for source in
         sorted((SOURCE / "tests/programs/misuse").glob("*.c"))
         for name in re.findall(r"^CASE\((\w+)\)", source.read_text(), re.M)
         if name not in STAGED]
assert CASES


def guest_for(shared_guest, case):
    """The driver reads WQEs and windows only under the transport scheme."""
    must_switch = PAGES_BY_MEMORY and case.startswith("faulting_")
    return scenario_guest(shared_guest, DEBUG_KERNEL,
                          {"odp-memory-scheme": "off"} if must_switch else {})


def run_case(guest, case):
    assert guest.run(["misuse-test", case], user="nobody").stdout \
        == f"ok {case}\n"


@pytest.mark.parametrize("case", CASES)
def test_case(shared_guest, case):
    """The adapter would log a command or a UMR that it had to refuse."""
    guest = guest_for(shared_guest, case)
    if case.startswith("faulting_wqe"):
        guest.expect_qemu("the page fault was not resolved", required=False)
    before = objects_but_keys(guest)
    run_case(guest, case)
    guest.wait_until(lambda: objects_but_keys(guest) == before)
    assert_stock_agrees(guest)


def test_faulting_window_is_rebound(shared_guest):
    guest = guest_for(shared_guest, "faulting_window_is_rebound")
    guest.expect_qemu("^vcx: QP 0x.* WRITE")
    guest.add_fault("cmd=QUERY_MKEY,delay=5s,count=1")
    job = guest.start("misuse-test faulting_window_is_rebound", user="nobody",
                      env={"VERBS_TEST_STEP": "1"})
    guest.wait_until(guest.fired)
    job.write("\n")
    job.wait()


def test_adapter_refuses_to_destroy(boot):
    guest = boot(driver="vcx", mkey_cache="cold")
    guest.expect_kernel(r"(DESTROY_\w+|DEALLOC_PD|DETACH_FROM_MCG|2RST_QP)"
                        r"\(.*failed")
    guest.expect_qemu("is in use")

    qps = objects(guest)["QP"]
    for rule in "DESTROY_CQ", "DESTROY_RMP", "DETACH_FROM_MCG,count=1":
        guest.add_fault(f"cmd={rule}")
    run_case(guest, "refused_destruction_unpins")
    assert all(rule["fired"] for rule in guest.faults())
    assert objects(guest)["QP"] == qps
    guest.clear_faults()

    guest.expect_kernel("QP .* cannot be stopped")
    uars = objects(guest)["UAR"]
    guest.add_fault("cmd=2RST_QP")
    guest.add_fault("cmd=DESTROY_QP")
    run_case(guest, "running_qp_keeps_its_queues_pinned")
    guest.clear_faults()
    assert objects(guest)["UAR"] == uars + 1
    guest.run("loopback-write")
