# SPDX-License-Identifier: GPL-2.0-or-later
"""The e-switch's switchdev mode, in which a Linux bridge joins the VFs."""

import pytest

from support.functions import Vf, pci_address, set_vfs, transfer

BRIDGE = """
    ip link add br0 type bridge ageing_time 1000
    for name in $(grep -ls vf /sys/class/net/*/phys_port_name | cut -d/ -f5)
    do ip link set $name mtu 9000 master br0 up; done
    ip link set $VCX_NETDEV master br0
    ip link set br0 up"""


def set_mode(guest, mode):
    guest.run(f"devlink dev eswitch set pci/{pci_address(guest)} mode {mode}")


def offloaded(guest):
    return guest.run("bridge fdb show br br0 | grep -c offload",
                     check=False).stdout.strip() != "0"


@pytest.mark.parametrize("driver", ["mlx5", "vcx"])
def test_bridge(boot, driver):
    host, peer = boot(drivers=(driver, "mlx5"), device={"vfs": "2"})
    host.expect_kernel("Dropping C-tag vlan|Disabling HW_VLAN|"
                       "INSERT_HEADER is not supported")
    set_vfs(host, 2)
    set_mode(host, "switchdev")
    near, far = Vf(host, 0), Vf(host, 1)
    assert near.run(f"ping -c 1 -W 1 {far.addr}", check=False).status

    host.run(BRIDGE)
    near.await_ping(far)
    host.wait_until(lambda: offloaded(host))
    transfer(near, far)
    transfer(far, peer)
    hits = [row["hits"] for row in host.vm.adapter.query("flows")
            if row["type"] == "fdb" and "counter" in row["actions"]]
    assert max(hits) > 100
    # The driver reads those counters to tell when an address has gone quiet.
    host.wait_until(lambda: host.counts().get("QUERY_FLOW_COUNTER"))

    host.run("ip link delete br0")
    assert near.run(f"ping -c 1 -W 1 {far.addr}", check=False).status
    set_mode(host, "legacy")
    set_vfs(host, 0)
    host.wait_for_rdma()
    transfer(host, peer)
