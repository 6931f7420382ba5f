# SPDX-License-Identifier: GPL-2.0-or-later
"""The options of `vcx run` that change how a subnet comes about."""

import contextlib
import json

import pytest

from support.command import shell, vcx
from support.migration import Nodes, Transfer
from support.subnet import PATIENT, PORT

SMALL = ["--link", "ib", "--cpus", "1", "--mkey-cache", "cold"]


def run(script, *options, **settings):
    done = vcx("run", *SMALL, *options, "--", "bash", "-ec", script,
               **settings)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.decode()


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_subnet_is_ready_after_a_boot_and_after_resuming(driver):
    for _ in range(2):
        output = run(f"""
            echo $VCX_NODE $VCX_LID; ping -q -c 1 -W 20 node0 >&2
            ibqueryerrors {PATIENT} | tee /dev/stderr |
                grep -q '3 nodes checked, 0 bad nodes'
            """, "--nodes", "2", "--driver", driver)
        assert sorted(output.splitlines()) == ["0 1", "1 2"]


def test_subnet_manager_of_the_user(driver):
    output = run(f"""
        until grep INIT {PORT}/state >&2; do sleep 0.1; done
        echo $VCX_NODE $(pgrep -c opensm) ${{VCX_LID-none}}
        vcx barrier looked
        test $VCX_NODE = 0 || opensm --daemon >&2
        until ping -c 1 -W 1 node$((1 - VCX_NODE)) >&2; do :; done
        """, "--nodes", "2", "--driver", driver, "--subnet-manager", "none")
    assert sorted(output.splitlines()) == ["0 0 none", "1 0 none"]


def test_each_card_has_a_subnet_and_its_ports_share_it():
    output = run(f"""
        for k in 0 1 2 3; do
            dev=VCX_DEV_$k lid=VCX_LID_$k peers=VCX_PEERS_$k
            ping -q -c 1 -W 20 ${{!peers#* }} >&2
            echo ${{!lid}} $(ibhosts {PATIENT} -C ${{!dev}} | wc -l)
        done; pgrep -c opensm""", "--driver", "vcx,mlx5", "--adapters", "2",
                 "--ports", "2", "--on", "0")
    assert output.splitlines() == ["1 4", "17 4", "1 4", "17 4", "2"]


def test_large_mtu_takes_connected_mode():
    assert run("cd /sys/class/net/$VCX_NETDEV; cat mode mtu", "--mtu", "65520"
               ).split() == ["connected", "65520"]


def test_root_of_the_host():
    assert run(f"cat {PORT}/state; pgrep -c opensm", "--root", "host") \
        == "4: ACTIVE\n1\n"


def test_opensm_follows_a_reload_of_the_driver(boot, driver):
    guest = boot(link="ib", driver=driver, cpus=1, mkey_cache="cold")
    guest.run(f"rmmod {driver}_ib")
    guest.wait_until("! pgrep -x opensm")
    guest.load_driver()
    assert f"vcx {guest.dev}" in guest.run(f"saquery {PATIENT} -N").stdout


def test_sweep(tmp_path, driver):
    """Each pass reloads the driver, and needs the subnet again."""
    run("ibstat | grep 'State: Active' || exit 7; loopback-write", "--driver",
        driver, "--sweep", "cmd=CREATE_CQ", "--sweep-json", "results")
    passes = json.loads((tmp_path / "results").read_text())["passes"]
    assert {(each["fired"], each["status"], each["failure"])
            for each in passes} == {(True, 1, None)}


def test_capture_decodes(tmp_path):
    run("""if test $VCX_NODE = 0; then rping -s -C 1; else
               until rping -c -C 1 -a node0; do :; done
           fi""", "--driver", "vcx,mlx5", "--pcap", "frames")
    tshark = "tshark -n -r frames --disable-protocol rpcordma 2>/dev/null"
    summaries = shell(f"{tshark} -T fields -e _ws.col.Info")
    for expected in ("SubnGet(NodeInfo)", "SubnSet(LinearForwardingTable)",
                     "SubnAdmSet(MCMemberRecord)", "Who has 10.0.2.15",
                     "CM: ConnectRequest", "RC RDMA Read Request"):
        assert expected in summaries
    assert not shell(f"{tshark} -Y _ws.malformed")


def test_connection_survives_migration(tmp_path):
    with contextlib.closing(Nodes(tmp_path, *SMALL, "--driver",
                                  "vcx,mlx5")) as nodes:
        # Without the launcher, only node 0 waits for the subnet.
        nodes[1].run("until ping -c 1 -W 1 node0; do :; done")
        transfer = Transfer(*nodes)
        for node, peer in nodes, reversed(nodes):
            node.migrate(peer)
            transfer.await_progress()
        transfer.finish()
        assert "SMINFO_MASTER" in nodes[1].run(f"sminfo {PATIENT}")
        nodes.check_logs()
