# SPDX-License-Identifier: GPL-2.0-or-later
"""IP over InfiniBand, in datagram and in connected mode."""

import re

from support.peers import MIB
from support.subnet import await_ping

# Of IPv4 and ICMP.
HEADERS = 28


def mode_and_mtu(guest):
    return guest.run("cd /sys/class/net/$VCX_NETDEV; cat mode mtu"
                     ).stdout.split()


def connections(guest):
    return guest.vm.adapter.query("qps", filter="service=rc")


def check_traffic(ends, mtu):
    client, server = ends
    client.wait_until(f"ping -c 1 -W 1 -M do -s {mtu - HEADERS} {server.addr}")
    sent = ends.run(
        # nc would hang up at the end of its input.
        "nc -l -p {port} -e sh -c 'md5sum >/tmp/received'",
        f"head -c {4 * MIB} /dev/urandom >/tmp/sent; "
        "nc {server} {port} </tmp/sent; md5sum </tmp/sent")
    assert server.run("cat /tmp/received").stdout == sent


def test_datagram_mode(apart):
    assert mode_and_mtu(apart.client) == ["datagram", "2044"]
    check_traffic(apart, 2044)
    assert not connections(apart.client)


def test_connected_mode(apart):
    for guest in apart:
        guest.expect_kernel("will cause multicast packet drops")
        guest.run("ip link set $VCX_NETDEV down; "
                  "echo connected >/sys/class/net/$VCX_NETDEV/mode; "
                  "ip link set $VCX_NETDEV mtu 65520 up")
        guest.wait_for_rdma()
    check_traffic(apart, 65520)
    assert connections(apart.client)

    for guest in apart:
        guest.run("ip link set $VCX_NETDEV down; "
                  "echo datagram >/sys/class/net/$VCX_NETDEV/mode; "
                  "ip link set $VCX_NETDEV up")
        guest.wait_for_rdma()
    await_ping(*apart)


def test_ipv6_multicast_finds_every_node(trio, member):
    def answering():
        output = member.run("ping -6 -c 2 -i 0.5 ff02::1%$VCX_NETDEV",
                            check=False).stdout
        return len(set(re.findall(r"from (fe80\S+)", output)))

    member.wait_until(lambda: answering() == len(trio))
    assert member.run("ip -6 neighbour").stdout.count("lladdr") >= 2
