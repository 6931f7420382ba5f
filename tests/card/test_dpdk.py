# SPDX-License-Identifier: GPL-2.0-or-later
"""DPDK's testpmd, unmodified."""

import contextlib
import re

import pytest

from support.functions import pci_address

HUGE_PAGES = """echo 256 > /proc/sys/vm/nr_hugepages
                mkdir -p /dev/hugepages
                mountpoint -q /dev/hugepages ||
                    mount -t hugetlbfs none /dev/hugepages"""
UDP = "flow create 0 ingress pattern eth / ipv4 / udp dst is {} / end actions"


class Testpmd:
    __test__ = False

    def __init__(self, guest, *options):
        guest.run(HUGE_PAGES)
        self.guest = guest
        self.job = guest.start(["stdbuf", "-oL", "dpdk-testpmd", "--", "-i",
                                *options])
        self._asked = 0

    def ask(self, command):
        """Return what it has printed meanwhile."""
        start = len(self.job.stdout)
        self._asked += 1
        self.job.write(f"{command}\nset verbose {self._asked}\n")
        self.job.wait_for_output(f"level from \\d+ to {self._asked}$")
        return self.job.stdout[start:]

    def close(self):
        self.job.write("quit\n")
        self.job.wait()
        self.guest.run("ip link set $VCX_NETDEV mtu 9000")


def received(guest):
    return int(re.search(r"rx_vport_unicast_packets: (\d+)",
                         guest.run("ethtool -S $VCX_NETDEV").stdout)[1])


@pytest.fixture
def ends(equipped):
    """DPDK needs mlx5_ib."""
    address = pci_address(equipped.server)
    equipped.server.run(f"vcx unbind {address}")
    equipped.server.reusable = False
    return equipped


def test_forwarding_with_the_default_arguments(ends):
    """One burst goes back and forth, since each node returns what it gets."""
    for node in ends:
        node.run(HUGE_PAGES)
    mirror = ends.server.start(["stdbuf", "-oL", "dpdk-testpmd"])
    mirror.wait_for_output("Press enter to exit")
    before = received(ends.client)
    source = ends.client.start(["dpdk-testpmd", "--", "--tx-first"])
    ends.client.wait_until(lambda: received(ends.client) > before + 10000)
    for job in mirror, source:
        job.write("\n")
        totals = re.search(r"(?s)all ports.*RX-packets: (\d+)",
                           job.wait().stdout)
        assert int(totals[1]) >= 10000


def test_flow_rules(equipped):
    def send(port, count):
        equipped.server.run(f"for i in $(seq {count}); do echo > /dev/udp/"
                            f"10.0.2.77/{port}; done")

    def await_lines(port, count):
        def lines():
            return re.findall(rf".*Destination UDP port={port} .*",
                              testpmd.job.stdout)

        equipped.client.wait_until(lambda: testpmd.ask("") and
                                   len(lines()) == count)
        return "\n".join(lines())

    def queues(lines):
        return set(re.findall(r"Receive queue=0x(\d)", lines))

    equipped.server.run("ip neighbour replace 10.0.2.77 dev $VCX_NETDEV "
                        "lladdr 02:00:00:00:00:77")
    with contextlib.closing(Testpmd(equipped.client, "--rxq=4", "--txq=4",
                                    "--forward-mode=rxonly")) as testpmd:
        for port, actions in [(1001, "count / drop"),
                              (1002, "mark id 7 / queue index 3"),
                              (1003, "rss types udp end queues 1 2 end")]:
            assert "created" in testpmd.ask(
                f"{UDP.format(port)} {actions} / end")
        testpmd.ask("start")
        for port in 1001, 1002, 1003:
            send(port, 40)

        marked = await_lines(1002, 40)
        assert queues(marked) == {"3"}
        assert marked.count("FDIR matched ID=0x7") == 40
        assert queues(await_lines(1003, 40)) == {"1", "2"}
        equipped.client.wait_until(
            lambda: "hits: 40" in testpmd.ask("flow query 0 0 count"))
        assert not await_lines(1001, 0)
