# SPDX-License-Identifier: GPL-2.0-or-later
"""What Debian's tools show of the device.  The suite roce moves data."""

import json
import re

MODULES = {"vcx": "vcx_ib", "mlx5": "mlx5_ib"}


def test_devinfo(guest):
    output = guest.run(["ibv_devinfo", "-d", guest.dev]).stdout
    info = dict(re.findall(r"^\s*(\w+):\s+(.*)$", output, re.M))

    assert int(info["vendor_part_id"]) == int(guest.run(
        f"cat /sys/class/infiniband/{guest.dev}/device/device").stdout, 0)
    assert info["state"].startswith("PORT_ACTIVE")
    assert info["link_layer"] == "Ethernet"
    assert info["active_mtu"].startswith("4096")
    assert int(info["node_guid"].replace(":", ""), 16)


def test_the_chosen_driver_is_bound(guest):
    path = "/sys/bus/auxiliary/devices/mlx5_core.rdma.0/driver"
    assert guest.run(f"basename $(readlink {path})").stdout.strip() \
        == f"{MODULES[guest.driver]}.rdma"


def test_mad_layer_has_qp1(guest):
    qps = json.loads(guest.run("rdma -j resource show qp").stdout)
    assert [(qp["lqpn"], qp["state"], qp["comm"]) for qp in qps
            if qp["type"] == "GSI"] == [(1, "RTS", "ib_core")]


def test_an_ordinary_user_can_move_data(guest):
    guest.run("chmod 666 /dev/infiniband/uverbs*")
    assert "verified 3" in guest.run("loopback-write -n 3",
                                     user="nobody").stdout


def test_card_is_named_in_sysfs(guest):
    board, kind, revision, device = guest.run(
        "cd /sys/class/infiniband/$VCX_DEV; "
        "cat board_id hca_type hw_rev device/device").stdout.split()
    assert (kind, revision) == (f"MT{int(device, 0)}", "0")
    assert board.startswith("VCX")
    assert re.search(f"board_id:\\s+{board}", guest.run("ibv_devinfo").stdout)
