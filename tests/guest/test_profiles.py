# SPDX-License-Identifier: GPL-2.0-or-later
"""One of each card in one machine.  The matrix suite tries them at length."""

import re

from profiles import CARDS

FIRST_SLOT = 0x18
PAGES_TO_RUN = 1024
CASES = ("send_around_mtu read_around_mtu atomics relaxed_ordering "
         "paged_far_apart")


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


def try_card(guest, slot, card):
    function = f"0000:00:{slot:x}.0"
    netdev, device, device_id, pages = guest.run(f"""
        cd /sys/bus/pci/devices/{function}; ls net; ls infiniband
        cat device /sys/kernel/debug/mlx5/{function}/pages/fw_pages_total
    """).stdout.split()
    assert int(device_id, 0) == card.device_id
    # A full cache makes the firmware ask for more.  mlx5_ib has none on a VF.
    has_cache = guest.driver == "vcx" or "virtual" not in card.properties
    assert int(pages) >= PAGES_TO_RUN + has_cache

    guest.run(f"ip link set {netdev} mtu 9000 up; "
              f"ip address add 192.0.2.{slot}/32 dev {netdev}")
    guest.wait_until(
        lambda: len(gids_of(guest, device, f"c000:02{slot:x}")) == 2)
    gids = gids_of(guest, device, f"c000:02{slot:x}")
    guest.run(f"verbs-test {CASES}",
              env={"VCX_DEV": device, "VCX_GID": gids["v2"]})

    without_blueflame = write_combining_maps(guest)
    holder = guest.start("loopback-write -w",
                         env={"VCX_DEV": device, "VCX_GID": gids["v1"]})
    holder.wait_for_output("holding")
    assert write_combining_maps(guest) > without_blueflame
    holder.kill()


def test_every_card(boot, driver):
    slots = dict(enumerate(CARDS.values(), FIRST_SLOT))
    guest = boot(driver=driver, qemu_args=[
        word for slot, card in slots.items() for word in (
            "-device", f"vcx,id=card{slot},addr={slot:x}.0,{card.properties}")
    ])
    guest.expect_qemu("nic card.* has no peer")
    for slot, card in slots.items():
        try_card(guest, slot, card)

    # mlx5_core warns unless it gets all of its pages back.
    guest.run(f"rmmod {driver}_ib mlx5_core")
