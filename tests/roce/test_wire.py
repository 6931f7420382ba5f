# SPDX-License-Identifier: GPL-2.0-or-later
"""Checked transfers between two guests, in good conditions and bad."""

import contextlib
import subprocess
import time

import pytest

from support.peers import MIB, Ends, Transfer, addresses

# The path MTU that each MTU of the netdev gives.
PATH_MTUS = {400: 256, 700: 512, 1500: 1024, 2200: 2048, 9000: 4096}


def counter(guest, name):
    return int(guest.run(
        f"cat /sys/class/infiniband/$VCX_DEV/ports/1/{name}").stdout)


def set_mtu(guests, mtu):
    for guest in guests:
        guest.run(f"ip link set $VCX_NETDEV mtu {mtu}")


def test_every_path_mtu(apart):
    try:
        for mtu, path_mtu in PATH_MTUS.items():
            set_mtu(apart, mtu)
            transfer = Transfer(apart, MIB)
            for guest in apart:
                assert [qp["peer"]["mtu"]
                        for qp in guest.vm.adapter.query("qps")
                        if qp["service"] == "rc"] == [path_mtu]
            transfer.start().finish()
    finally:
        set_mtu(apart, 9000)


@contextlib.contextmanager
def other_network(ends, prefix, length, vlan):
    """Yield the server's address on it."""
    link = "vlan7" if vlan else "$VCX_NETDEV"
    for number, guest in enumerate(ends, 1):
        if vlan:
            guest.run(f"modprobe 8021q; ip link add {link} up link "
                      "$VCX_NETDEV type vlan id 7")
        guest.run(f"ip address add {prefix}{number}/{length} dev {link} "
                  + ("nodad" if ":" in prefix else ""))
        guest.wait_until(f"ibv_devinfo -v | grep {prefix}{number},")
    yield f"{prefix}2"
    for number, guest in enumerate(ends, 1):
        guest.run(f"ip link delete {link}" if vlan else
                  f"ip address delete {prefix}{number}/{length} dev {link}")


@pytest.mark.parametrize(
    "network", [("2001:db8::", 64, False), ("192.0.2.", 24, True)],
    ids=["ipv6", "vlan"])
def test_other_networks(apart, network):
    with other_network(apart, *network) as address:
        Transfer(apart, MIB, address).start().finish()


@pytest.mark.parametrize("rules", [
    ["probability=0.05"],
    ["duplicate,probability=0.05", "reorder,probability=0.02"],
], ids=["loss", "disorder"])
def test_bad_network(apart, rules):
    transfer = Transfer(apart, 64 * MIB)
    for seed, guest in enumerate(apart):
        for rule in rules:
            guest.add_fault(f"packet=tx,{rule},seed={seed + 1}")
    transfer.start().finish()
    for guest in apart:
        assert all(fault["fired"] > 50 for fault in guest.faults())


def test_peer_that_is_stopped_for_a_second(apart):
    transfer = Transfer(apart).start()
    transfer.await_progress()
    apart.server.qmp("stop")
    # The length of the pause is what is being tested.
    time.sleep(1)
    apart.server.qmp("cont")
    transfer.await_progress()
    transfer.finish()


def test_changes_under_traffic(apart):
    transfer = Transfer(apart).start()
    for mtu in 5000, 9000:
        set_mtu(apart, mtu)
        transfer.await_progress()
    with other_network(apart, "198.51.100.", 24, False):
        transfer.await_progress()
    transfer.await_progress()
    transfer.finish()


def test_bulk_starves_nobody(nodes):
    ends = Ends(*nodes.values())
    bulk = "ib_write_bw -d $VCX_DEV -x $VCX_GID -F -s 1M --run_infinitely"
    ends.server.start(bulk)
    ends.server.wait_until("ss -Hltn sport = 18515 | grep -q .")
    before = counter(nodes["mlx5"], "hw_counters/rx_write_requests")
    flood = ends.client.start(f"{bulk} {ends.server.addr}")
    ends.server.wait_until(lambda: counter(
        nodes["mlx5"], "hw_counters/rx_write_requests") > before)

    assert "50 iters in" in ends.over_tcp(
        "ibv_rc_pingpong -d $VCX_DEV -g $VCX_GID -e -s 8 -n 50")
    assert "receiver" in ends.run("iperf3 -s -1 -p {port}",
                                  "iperf3 -c {server} -p {port} -n 4M")
    assert flood.process.status is None


def test_peer_of_two_nodes_that_is_killed(boot):
    *clients, server = boot(drivers=("vcx", "mlx5", "vcx"), mkey_cache="cold")
    transfers = [Transfer(Ends(client, server), address=address).start()
                 for client, address in zip(clients, addresses(server, 2))]
    for transfer in transfers:
        transfer.await_progress()

    server.qmp("quit")
    for client, transfer in zip(clients, transfers):
        client.expect_qemu("did not acknowledge")
        transfer.client.wait_for_output("retry counter exceeded")
        output = transfer.client.wait(check=False).stdout
        after = output.partition("retry counter exceeded\n")[2]
        assert set(after.splitlines()) <= {"Work Request Flushed Error"}


def test_soft_roce(boot, driver, tmp_path):
    pcap = tmp_path / "frames.pcap"
    ours, theirs = boot(drivers=(driver, "rxe"), mkey_cache="cold")
    ours.qmp("object-add", id="pcap", netdev="net0", file=str(pcap),
             **{"qom-type": "filter-dump"})
    for ends in Ends(ours, theirs), Ends(theirs, ours):
        Transfer(ends, 2 * MIB).start().finish()
        for kind in "uc", "ud":
            assert "20 iters in" in ends.over_tcp(
                f"ibv_{kind}_pingpong -d $VCX_DEV -g $VCX_GID -c -e -n 20")
        with other_network(ends, "2001:db8::", 64, False) as address:
            Transfer(ends, MIB, address).start().finish()
    # Loopback is captured too.
    Transfer(Ends(ours, ours), MIB).start().finish()

    def frames(condition):
        # It would take an empty send, Soft-RoCE's too, for a broken RPC.
        return subprocess.run(
            ["tshark", "-n", "-r", pcap, "-Y", condition,
             "--disable-protocol", "rpcordma",
             "-T", "fields", "-e", "infiniband.bth.opcode"], check=True,
            capture_output=True, text=True).stdout.split()

    assert len(set(frames("infiniband"))) >= 18
    assert frames("infiniband && ip.src == ip.dst")
    assert not frames("infiniband && _ws.malformed")
