# SPDX-License-Identifier: GPL-2.0-or-later
"""Snapshots and migration of a card whose VFs are at work."""

import contextlib

from support.migration import Nodes, repeat

ENABLE = """
    pf=/sys/class/net/$VCX_NETDEV/device
    echo 2 > $pf/sriov_numvfs
    for n in 0 1; do
        ip link set $VCX_NETDEV vf $n vlan 5
        ip netns add vf$n
        ip link set $(ls $pf/virtfn$n/net) netns vf$n name nic
        ip -n vf$n address add 10.0.5.1$n/24 dev nic
        ip -n vf$n link set nic up
    done
    until ip netns exec vf0 ping -c 1 -W 1 10.0.5.11; do :; done"""
SERVE = "ip netns exec vf1 rping -s -P -V &>/dev/null &"
PING = "ip netns exec vf0 rping -c -a 10.0.5.11 -V -C 50 &>/dev/null"


def test_snapshot_and_migration(tmp_path):
    with contextlib.closing(Nodes(tmp_path, "--driver", "mlx5", "--device",
                                  "vfs=2")) as nodes:
        node, = nodes
        node.run(ENABLE)
        node.tell(SERVE)
        node.run(f"until {PING}; do :; done")
        job = repeat(node, PING)
        job.await_progress()

        node.migrate(node)
        job.await_progress()

        node.add_snapshot_disk()
        node.hmp("savevm busy")
        job.finish()
        node.run("ip -all netns delete; pkill rping; "
                 "echo 0 > /sys/class/net/$VCX_NETDEV/device/sriov_numvfs")
        node.hmp("loadvm busy")
        job.await_progress()
        job.finish()
        nodes.check_logs()
