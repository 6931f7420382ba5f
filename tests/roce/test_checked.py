# SPDX-License-Identifier: GPL-2.0-or-later
"""Correct software on a checking adapter; `vcx test matrix` runs more.

A hazard is a line in QEMU's log, and so fails the test.
"""

import pytest

from support.nvme import CONNECT, NAME, START_TARGET, STOP_TARGET
from support.peers import Ends


@pytest.fixture(params=["vcx-to-mlx5", "mlx5-to-vcx"])
def checked(request, shared_guest):
    nodes = shared_guest(drivers=("vcx", "mlx5"), device={"check": "on"},
                         mtu=1500)
    first, second = nodes
    return Ends(first, second) if request.param == "vcx-to-mlx5" \
        else Ends(second, first)


def test_driver_fences_after_registration(checked):
    """The host posts a UMR, and behind it the SEND that names the key."""
    host, target = checked
    target.run(START_TARGET)
    host.run("modprobe nvme-rdma")
    host.run(CONNECT, env={"VCX_ADDR": target.addr})
    host.wait_until("test -b /dev/nvme0n1")
    umrs = host.counts()["UMR"]
    host.run("""
        head -c 1M /dev/urandom > /tmp/data
        dd if=/tmp/data of=/dev/nvme0n1 bs=256k oflag=direct
        dd if=/dev/nvme0n1 bs=256k count=4 iflag=direct | cmp - /tmp/data""")
    assert host.counts()["UMR"] >= umrs + 8
    host.run(f"nvme disconnect -n {NAME}")
    target.run(STOP_TARGET)


def test_rping(checked):
    rping = "rping -a {server} -p {port} -C 3 -S 5000 -V -v"
    assert checked.over_cm(f"{rping} -s", f"{rping} -c") \
        .count("ping data: rdma-ping") == 3
