# SPDX-License-Identifier: GPL-2.0-or-later
"""On-demand paging from outside.  The cases of paging.c look from within."""

import json

import pytest

from support import mkeys
from support.harness import PAGES_BY_MEMORY
from support.mkeys import MIB, Access, counting

REMOTE_ACCESS_ERROR = 10
LEVELS = ["pbl-hop-num", "ba-pg-shift", "buf-pg-shift"]


class Steps:
    """A case of verbs-test, which stops at each of its checkpoints."""

    def __init__(self, guest, case):
        self._job = guest.start(["verbs-test", case],
                                env={"VERBS_TEST_STEP": "1"})
        self._stops = 0

    def run_to(self, label):
        if self._stops:
            self._job.write("\n")
        seen = self._job.wait_for_output(
            rf"\A(?:at .*\n){{{self._stops}}}at (.*)\n")[1]
        self._stops += 1
        assert seen == label

    def kill(self):
        self._job.kill()

    def finish(self):
        self._job.write("\n" * 10)
        self._job.wait()


def is_placeholder(key):
    """Under the memory scheme, it stands for the children that are absent."""
    return key["buf-pg-shift"] == 61


def paged_keys(guest):
    """Return the root of the one implicit MR, and its children."""
    keys = [key for key in guest.mkeys() if not key["free"]]
    root, = (key for key in keys if key["mode"] == "ksm")
    return root, [key for key in keys if key["mode"] == "mtt"
                  and key["pd"] == root["pd"] and not is_placeholder(key)]


def lent_keys(guest):
    return sum(row["in_use"] for row in mkeys.table(guest))


def statistics(guest):
    """Linux 6.1 refuses an attribute that a newer rdma always sends."""
    tool = "rdma-6.1" if guest.vm.machine.kernel == "oldest" else "rdma"
    counts, = json.loads(guest.run(f"{tool} -j statistic show mr").stdout)
    return counts


def test_statistics(guest):
    steps = Steps(guest, "paged_on_advice")
    steps.run_to("counted")
    counts = statistics(guest)
    assert counts["page_prefetch"] == 16
    # mlx5_ib maps what is present as it registers, and counts in its own way.
    if guest.driver == "vcx":
        assert (counts["page_faults"], counts["page_invalidations"]) == (24, 8)
    steps.finish()


def test_advice_without_faults_maps_what_is_present(vcx_guest):
    steps = Steps(vcx_guest, "vcx_paged_advice_fills_gaps")
    steps.run_to("counted")
    counts = statistics(vcx_guest)
    assert (counts["page_faults"], counts["page_invalidations"]) == (0, 39)
    steps.finish()


def test_implicit_mr_is_sparse_and_has_two_hops(guest):
    steps = Steps(guest, "paged_far_apart")
    steps.run_to("touched")
    root, children = paged_keys(guest)
    assert sorted(child["start"] >> 30 for child in children) \
        == [1024, 65 * 1024 - 1, 65 * 1024]
    assert sum(key["memory"] for key in children) < MIB // 16
    if not any(map(is_placeholder, guest.mkeys())):
        assert root["memory"] < MIB // 16
        assert [root[name] for name in LEVELS] == [2, 21, 12]
    assert root["pbl-hop-num"] == 2

    mr, = (each for each in json.loads(guest.run(
        "rdma -j resource show mr -dd").stdout) if "drv_odp" in each)
    assert mr["drv_odp"] == "implicit"
    if guest.driver == "vcx":
        assert [int(str(mr["drv_" + name.replace("-", "_")]), 0)
                for name in LEVELS] == [2, 21, 12]
    steps.finish()


def test_late_resolution(guest):
    guest.add_fault("page,delay=20ms")
    guest.run("verbs-test paged_atomic_happens_once")
    assert guest.fired() >= 2


def test_failed_resolution(guest):
    guest.expect_qemu("^vcx: QP 0x")
    guest.add_fault("page")
    assert "got 'remote access error'" in guest.run(
        "verbs-test paged_atomic_happens_once", check=False).stderr
    guest.clear_faults()
    guest.run("verbs-test paged_atomic_happens_once")


@pytest.fixture
def guest_with_audit(debug_guest):
    yield debug_guest
    mkeys.assert_stock_agrees(debug_guest)


def relaxed_lookups(guest):
    """The pinned source's key is left out: its size varies with its pages."""
    rows = [row for row in mkeys.table(guest)
            if row["access"] == Access.RELAXED and row["ndescs"] >= 2**17]
    return sum(row["hits"] for row in rows), sum(row["misses"] for row in rows)


def test_child_freed_twice(guest_with_audit):
    """Also "wrong entry": the second implicit MR finds all its keys again."""
    guest = guest_with_audit
    guest.run("verbs-test vcx_paged_child_comes_and_goes")
    hits, misses = relaxed_lookups(guest)
    steps = Steps(guest, "vcx_paged_child_comes_and_goes")
    for _ in range(2):
        steps.run_to("touched")
        root, (child,) = paged_keys(guest)
        assert root["relaxed-write"] and child["relaxed-write"]
        lent = lent_keys(guest)
        steps.run_to("emptied")
        # The adapter sees the key disabled before the cache has it back.
        guest.wait_until(lambda: lent_keys(guest) < lent)
        assert not paged_keys(guest)[1]
    steps.finish()
    # The root, and three children in turn.
    assert relaxed_lookups(guest) == (hits + 4, misses)
    assert {(row["mode"], row["ndescs"]) for row in mkeys.table(guest)
            if row["access"] == Access.RELAXED and row["idle"]} \
        >= {("ksm", 2**17), ("mtt", 2**18)}


def test_partial_re_registration(guest_with_audit):
    guest_with_audit.expect_qemu("^vcx: QP 0x")
    guest_with_audit.run("verbs-test vcx_paged_partial_reregistration")


@pytest.mark.parametrize("rule, outcome", [("umr,count=1", "written"),
                                           ("umr", "refused")])
def test_failed_zap(guest_with_audit, rule, outcome):
    guest = guest_with_audit
    guest.expect_kernel("vcx_ib: UMR failed")
    guest.expect_qemu("does not exist", required=outcome == "refused")
    steps = Steps(guest, "vcx_paged_explicit_loses_pages")
    steps.run_to("mapped")
    guest.add_fault(rule)
    steps.run_to("moved")
    guest.clear_faults()
    steps.run_to(outcome)
    steps.finish()


def test_child_that_lost_its_key_is_replaced(guest_with_audit):
    guest = guest_with_audit
    guest.expect_kernel("vcx_ib: UMR failed")
    steps = Steps(guest, "vcx_paged_implicit_loses_pages")
    steps.run_to("mapped")
    lent = lent_keys(guest)
    guest.add_fault("umr,count=2")
    steps.run_to("moved")
    guest.wait_until(lambda: lent_keys(guest) < lent)
    steps.run_to("written")
    steps.finish()


def test_pages_of_an_unstoppable_key_are_kept(guest_with_audit):
    guest = guest_with_audit
    guest.expect_kernel("vcx_ib: (UMR failed|cannot destroy key)")
    guest.expect_kernel("cannot stop key .* leaking 1 pages")
    steps = Steps(guest, "vcx_paged_explicit_loses_pages")
    steps.run_to("mapped")
    guest.add_fault("umr")
    guest.add_fault("cmd=DESTROY_MKEY")
    steps.run_to("moved")
    guest.clear_faults()
    steps.kill()
    guest.wait_until(lambda: not lent_keys(guest))


def test_busy_firmware_fails_the_access(shared_guest):
    guest = shared_guest(driver="vcx", mkey_cache="off")
    guest.expect_kernel("CREATE_MKEY.*failed", required=False)
    guest.expect_qemu("has no writable page" if PAGES_BY_MEMORY
                      else "has the null key")
    guest.add_fault("cmd=CREATE_MKEY,free=1,mode=mtt,status=resource-busy")
    assert f"is {REMOTE_ACCESS_ERROR}, not 0" in guest.run(
        "verbs-test paged_far_apart", check=False).stderr


def test_no_answer_for_a_qp_that_is_gone(shared_guest):
    guest = shared_guest(driver="vcx", mkey_cache="off")
    guest.expect_kernel("CREATE_MKEY.*failed")
    steps = Steps(guest, "vcx_paged_fault_outlives_its_qp")
    steps.run_to("ready")
    guest.add_fault("cmd=CREATE_MKEY,drop")
    with counting(guest) as spent:
        steps.run_to("posted")
        guest.wait_until(guest.fired)
        steps.run_to("destroyed")
        guest.clear_faults()
        steps.finish()
    # A fault of the memory scheme does not say whose it is.
    assert spent["PAGE_FAULT_RESUME"] == PAGES_BY_MEMORY


def test_answer_is_repeated_only_if_that_may_help(shared_guest):
    guest = shared_guest(driver="vcx", mkey_cache="off")
    guest.expect_kernel("PAGE_FAULT_RESUME.*failed")
    guest.add_fault("cmd=PAGE_FAULT_RESUME,status=resource-busy,count=2")
    guest.run("verbs-test paged_behind_a_window")
    assert guest.fired() == 2

    guest.clear_faults()
    guest.add_fault("cmd=PAGE_FAULT_RESUME,status=bad-resource")
    # The kill can take the key from under the request that still waits.
    guest.expect_qemu("WRITE: key .* does not exist", required=False)
    job = guest.start("verbs-test paged_behind_a_window")
    guest.wait_until(guest.fired)
    job.kill()
    # Unloading waits for the fault's worker.
    guest.run("rmmod vcx_ib")
    assert guest.fired() == 1
    guest.load_driver()


def test_zap_after_revoke(guest_with_audit):
    """A UMR on a revoked key would fail, and lockdep watches allocations."""
    guest = guest_with_audit
    guest.expect_qemu("^vcx: QP 0x.* (incoming )?WRITE", required=False)
    # Once it has seen a fork, lockdep objects to how Linux 6.12's ib_uverbs
    # removes a device that is open, which other tests do.
    guest.reusable = False
    pressure = guest.start("while :; do echo 1 > /proc/sys/vm/compact_memory; "
                           "echo 2 > /proc/sys/vm/drop_caches; sleep 2; done")
    with counting(guest) as spent:
        assert "verified 8" in guest.run("paging-race 8 1").stdout
    pressure.kill()
    assert spent["PAGE_FAULT_RESUME"] > 8 * 3
