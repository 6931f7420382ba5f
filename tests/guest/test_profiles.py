# SPDX-License-Identifier: GPL-2.0-or-later
"""One of each card in one machine.  The matrix suite tries them at length."""

import re

from support.cards import rdma_device
from support.profiles import CARDS

SLOT = "1d"
PAGES_TO_RUN = 1024
CASES = ("send_around_mtu read_around_mtu atomics relaxed_ordering "
         "paged_far_apart")
# Enough for two lots of pages.  A cache would keep keys, but PDs end at exit.
HOLD_PDS = """
import sys
from pyverbs.device import Context
from pyverbs.pd import PD
context = Context(name=sys.argv[1])
pds = [PD(context) for _ in range(2200)]
print("holding", flush=True)
sys.stdin.read()
"""


def gids_of(guest, device, address):
    """Map each version of RoCE to the index of the address's GID."""
    return dict(re.findall(r"(v\d) (\d+)", guest.run(f"""
        cd /sys/class/infiniband/{device}/ports/1
        for i in {{0..7}}; do
            read gid <gids/$i
            if [[ $gid = *:ffff:{address} ]]; then
                echo $(<gid_attrs/types/$i) $i
            fi
        done""").stdout))


def write_combining_maps(guest):
    return guest.run("cat /sys/kernel/debug/x86/pat_memtype_list"
                     ).stdout.count("write-combining")


def pages_lent(guest, function):
    return int(guest.run(f"cat /sys/kernel/debug/mlx5/{function}/pages/"
                         "fw_pages_total").stdout)


def check_pages_follow_objects(guest, function):
    device = rdma_device(guest, function)
    holder = guest.start(["python3", "-c", HOLD_PDS, device])
    holder.wait_for_output("holding")
    guest.wait_until(lambda: pages_lent(guest, function) == PAGES_TO_RUN + 32)
    holder.wait()
    guest.wait_until(lambda: pages_lent(guest, function) == PAGES_TO_RUN + 16)


def has_blueflame(guest, card):
    """On Linux 6.1 each driver judges write combining for itself."""
    return guest.vm.machine.kernel != "oldest" or (
        guest.driver == "vcx" and card != CARDS["vf"])


def try_card(guest, number, card):
    function = f"0000:00:{SLOT}.{number}"
    address = f"c000:021{number}"
    netdev, device, device_id = guest.run(
        f"cd /sys/bus/pci/devices/{function}; ls net; ls infiniband; "
        "cat device").stdout.split()
    assert int(device_id, 0) == card.device_id
    assert pages_lent(guest, function) >= PAGES_TO_RUN

    guest.run(f"ip link set {netdev} mtu 9000 up; "
              f"ip address add 192.0.2.{0x10 + number}/32 dev {netdev}")
    guest.wait_until(lambda: len(gids_of(guest, device, address)) == 2)
    gids = gids_of(guest, device, address)
    guest.run(f"verbs-test {CASES}",
              env={"VCX_DEV": device, "VCX_GID": gids["v2"]})

    without_blueflame = write_combining_maps(guest)
    holder = guest.start("loopback-write -w",
                         env={"VCX_DEV": device, "VCX_GID": gids["v1"]})
    holder.wait_for_output("holding")
    assert ((write_combining_maps(guest) > without_blueflame)
            == has_blueflame(guest, card))
    holder.kill()


def check_stock_of_a_virtual_function(guest):
    """It starts empty, but is filled ahead once there is demand."""
    function = f"0000:00:{SLOT}.{list(CARDS).index('vf')}"
    cache = f"/sys/kernel/debug/mlx5/{function}/mr_cache"
    guest.run(f"rmmod vcx_ib; modprobe vcx_ib devices={function} "
              "mkey_cache=warm")
    assert set(guest.run(f"cat {cache}/*/{{limit,cur}}").stdout.split()) == {
        "0"}

    holder = guest.start("verbs-bench mrs 1 200",
                         env={"VCX_DEV": rdma_device(guest, function)})
    holder.wait_for_output(r"\d \d")
    guest.wait_until(f"grep -qvx 0 {cache}/2/cur")
    holder.wait()


def test_every_card(boot, driver):
    cards = list(enumerate(CARDS.values()))
    guest = boot(driver=driver, mkey_cache="cold", fresh_boot=True, qemu_args=[
        word for number, card in cards for word in (
            "-device", f"vcx,id=card{number},addr={SLOT}.{number},"
                       f"multifunction=on,{card.properties}")])
    guest.expect_qemu("nic card.* has no peer")
    for number, card in cards:
        try_card(guest, number, card)
    check_pages_follow_objects(guest, f"0000:00:{SLOT}.0")
    if driver == "vcx":
        check_stock_of_a_virtual_function(guest)

    # mlx5_core warns unless it gets all of its pages back.
    guest.run(f"rmmod {driver}_ib mlx5_core")
