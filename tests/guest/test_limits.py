# SPDX-License-Identifier: GPL-2.0-or-later
"""Each limit that a driver reports can be reached."""

import math
import re

from support.limits import COUNTS, REACHED

# An address handle is only memory, and Ethernet has no virtual lanes.
NO_LIMITS = {"max_ah", "max_vl_num"}
LIMIT = r"^\s*(max_\w+|\w+_tbl_len|num_comp_vectors):\s+(\w+)"


def fill_gid_table(guest, info, length):
    """The link-local address and the IPv4 one are there already."""
    versions = info.count("GID[") // 2
    addresses = math.ceil(length / versions) - 2
    if length % versions:
        guest.expect_kernel("unable to add gid")
    guest.run("ip -batch -", stdin="".join(
        f"address add 192.0.2.{1 + number}/24 dev {guest.netdev}\n"
        for number in range(addresses)))
    guest.wait_until(f"test $(ibv_devinfo -v | grep -cF 'GID[') = {length}")


def test_every_limit(guest):
    info = guest.run("ibv_devinfo -v").stdout
    reported = {name: int(value, 0)
                for name, value in re.findall(LIMIT, info, re.M)
                if name not in NO_LIMITS and int(value, 0)}
    fill_gid_table(guest, info, reported["gid_tbl_len"])

    chosen = []
    if guest.has_oldest_mlx5_ib:
        # Known of it: it counts a queue's blocks, of which a request takes 4.
        del reported["max_qp_wr"]
        chosen = sorted(reported.keys() - set(COUNTS))
    reached = {name: int(value) for name, value in re.findall(
        REACHED, guest.run(["reach-limits", *chosen]).stdout, re.M)}
    # It is an enum, whose bytes ibv_devinfo prints.
    reached["max_mtu"] = 128 << reached["max_mtu"]
    assert reached == {name: value for name, value in reported.items()
                       if name not in COUNTS}

    guest.run("ip address flush $VCX_NETDEV to 192.0.2.0/24")
    guest.wait_until(lambda: "192.0.2." not in guest.run(
        "ibv_devinfo -v").stdout)
