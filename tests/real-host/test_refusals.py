# SPDX-License-Identifier: GPL-2.0-or-later
"""What bind, unbind and selftest warn of, refuse and find wrong."""

import re

import pytest

from support.cards import (FIRST, MODULE, OURS, SECOND, STOCK,
                           assert_untouched, bound_guest, drivers, netdev,
                           rdma_device, refusal, unbound_guest)
from support.command import DEADLINE
from support.nvme import START_TARGET, STOP_TARGET


def pretending(path, text, command):
    """The command alone sees other text in a file of sysfs."""
    return ["unshare", "--mount", "sh", "-ec",
            f"echo {text} > /tmp/pretence; mount --bind /tmp/pretence {path}; "
            + command]


def test_bad_targets_are_refused(shared_guest):
    guest = unbound_guest(shared_guest)
    said = refusal(guest, "vcx bind eth0")
    assert "not a PCI address" in said and FIRST in said and SECOND in said
    assert "not driven by mlx5_core" in refusal(guest, "vcx bind 00:00.0")
    assert "only root" in refusal(guest, f"vcx bind {FIRST}", user="nobody")
    assert_untouched(guest)


def test_dry_run_warns_of_a_default_route_above_the_card(shared_guest):
    guest = unbound_guest(shared_guest)
    done = guest.run(
        f"ip link add link {netdev(guest, SECOND)} up name tagged "
        "type vlan id 7; ip route add default dev tagged; "
        f"vcx bind --dry-run {SECOND}; ip link delete tagged")
    assert "carries the default route, through tagged" in done.stderr
    assert done.stdout.splitlines() == [
        "would load vcx_ib", f"would set vcx_ib's devices to '{SECOND}'",
        "would unbind mlx5_core.rdma.1 from mlx5_ib",
        "would bind mlx5_core.rdma.1 to vcx_ib"]
    assert_untouched(guest)


def test_holders_are_named(shared_guest):
    guest = unbound_guest(shared_guest)
    holder = guest.start("echo $$; exec loopback-write -w")
    pid = holder.wait_for_output(r"^(\d+)\nholding")[1]
    # Its listener holds the adapter that has the address, and no other.
    guest.run(START_TARGET)

    assert (f"in use by kernel module nvmet_rdma, process {pid} "
            "(loopback-write); stop") in refusal(guest, f"vcx bind {FIRST}")
    assert_untouched(guest)
    other = guest.run(f"vcx bind --dry-run {SECOND}")
    assert "would bind" in other.stdout and not other.stderr
    holder.wait()
    guest.run(STOP_TARGET)


def test_idle_modules_are_named(shared_guest):
    guest = unbound_guest(shared_guest)
    guest.expect_kernel("db_root: cannot open", required=False)
    guest.run("modprobe -a ib_srp ib_srpt")
    said = refusal(guest, f"vcx bind {FIRST}")
    assert "idle kernel modules ib_srp, ib_srpt;" in said
    assert "stop them" not in said
    guest.run(said.rpartition("run: ")[2])
    assert "would bind" in guest.run(f"vcx bind --dry-run {FIRST}").stdout


def test_vendor_core_needs_a_module_built_against_it(shared_guest):
    guest = unbound_guest(shared_guest)

    def bind(module):
        return pretending("/sys/module/mlx5_core/taint", "OE",
                          f"vcx bind --dry-run --module {module} {FIRST}")

    # A symbol's checksum is in the eight bytes before its name.
    change = r"s/.{4}(\0{4}mlx5_cmd_exec\0)/else$1/s"
    guest.run(f"perl -0777 -pe '{change}' {MODULE} > /tmp/other.ko")
    assert "OFED" in refusal(guest, bind("/tmp/other.ko"))
    assert "would bind" in guest.run(bind(MODULE)).stdout


def test_selftest_fails_with_the_transfer(shared_guest):
    guest = bound_guest(shared_guest)
    guest.expect_qemu("^vcx: QP 0x", required=False)
    guest.add_fault("wqe=write,count=1")
    done = guest.run("vcx selftest --report /tmp/failed.md", check=False)
    assert done.status == 1
    assert "FAILED  loopback of 4 KiB: RDMA write: " in done.stdout
    assert "ok      loopback of 128 KiB" in done.stdout

    assert "File exists" in refusal(guest,
                                    "vcx selftest --report /tmp/failed.md")
    assert done.stdout in guest.run("cat /tmp/failed.md").stdout


@pytest.mark.parametrize("rule, checks", [
    ("wqe=read", ["two processes"]),
    ("wqe=send", ["UD"])])
def test_selftest_names_what_the_card_refuses(shared_guest, rule, checks):
    guest = bound_guest(shared_guest)
    guest.reusable = False
    guest.expect_qemu("^vcx: QP 0x", required=False)
    guest.add_fault(rule)
    done = guest.run("cd $(mktemp -d); vcx selftest", check=False,
                     timeout=DEADLINE)
    assert re.findall("^FAILED  (.*?):", done.stdout, re.M) == checks


@pytest.mark.parametrize("address, status", [(FIRST, 1), (SECOND, 0)])
def test_selftest_counts_its_own_cards_warnings(shared_guest, address, status):
    guest = bound_guest(shared_guest)
    guest.expect_kernel("made up")
    job = guest.start("cd $(mktemp -d); vcx selftest")
    job.wait_for_output("^ok +port")
    guest.run(f"echo '<4>mlx5_core {address}: made up' > /dev/kmsg")
    done = job.wait(check=False)
    assert done.status == status and f"log: {status} warnings" in done.stdout


def test_selftest_fails_with_the_cache(shared_guest):
    guest = bound_guest(shared_guest)
    table = f"/sys/kernel/debug/mlx5/{FIRST}/mr_cache_entries"
    # A table that stands still is a cache that no registration uses.
    done = guest.run(pretending(table, f'"$(cat {table})"',
                                "vcx selftest --report /tmp/idle.md"),
                     check=False)
    assert done.status == 1 and "FAILED  cache: 0 hits" in done.stdout


def test_function_that_cannot_be_kept_goes_back(shared_guest):
    guest = bound_guest(shared_guest)
    guest.expect_kernel("returned after a reset")
    guest.expect_kernel("ALLOC_XRCD|cannot set up|probe with driver vcx_ib")
    # Each driver makes one as it probes, and mlx5_ib comes first.
    guest.add_fault("cmd=ALLOC_XRCD,after=2,count=1")
    guest.run(f"devlink dev reload pci/{FIRST}")
    guest.wait_until(lambda: any("returned after" in line
                                 for line in guest.kernel_log.lines()))
    assert drivers(guest) == [STOCK, STOCK]
    guest.run("vcx unbind")
    assert_untouched(guest)


def test_unbind_takes_none_unless_it_can_take_all(shared_guest):
    guest = bound_guest(shared_guest)
    guest.run(f"vcx bind {SECOND}")
    assert "holds several" in refusal(guest, "vcx unbind")

    holder = guest.start(["ibv_asyncwatch", "-d", rdma_device(guest, SECOND)])
    guest.wait_until("rdma resource show ctx | grep ibv_asyncwatch")
    assert "(ibv_asyncwatch)" in refusal(guest, "vcx unbind --all")
    holder.kill()
    assert "would unload" in guest.run("vcx unbind --all --dry-run").stdout
    assert drivers(guest) == [OURS, OURS]


def test_enforced_signatures_are_explained(shared_guest):
    """The kernel answers as it does under Secure Boot."""
    guest = unbound_guest(shared_guest)
    guest.reusable = False
    guest.run("echo 1 > /sys/module/module/parameters/sig_enforce")
    assert "mokutil --import" in refusal(guest, f"vcx bind {FIRST}")
    assert_untouched(guest)
