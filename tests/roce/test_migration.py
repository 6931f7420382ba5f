# SPDX-License-Identifier: GPL-2.0-or-later
"""Snapshots and live migration, while programs check what they transfer."""

import contextlib

import pytest

from support.harness import DEADLINE, wait_until
from support.migration import Nodes, Transfer, repeat
from support.nvme import CONNECT, NAME, START_TARGET, STOP_TARGET

PAGING = "verbs-test paged_on_both_sides >/dev/null"
WRITE_AND_READ_BACK = """
    head -c 512K /dev/urandom >/tmp/data
    dd if=/tmp/data of=/dev/nvme0n1 bs=256k oflag=direct status=none
    dd if=/dev/nvme0n1 bs=64k count=8 iflag=direct status=none |
        cmp - /tmp/data"""


@pytest.fixture(scope="module")
def booted(tmp_path_factory):
    with contextlib.closing(Nodes(tmp_path_factory.mktemp("nodes"), "--nodes",
                                  "2", "--driver", "vcx,mlx5")) as both:
        yield both


@pytest.fixture
def nodes(booted):
    yield booted
    booted.print_logs()


def await_progress(jobs):
    for job in jobs:
        job.await_progress()


def finish(jobs):
    for job in jobs:
        job.finish()


def go_back_twice(nodes, jobs, topics):
    """Once from amid the jobs, and once from after their end."""
    def listings():
        return [node.adapter.query(topic) for node in nodes
                for topic in topics]

    for node in nodes:
        node.add_snapshot_disk()
    await_progress(jobs)
    nodes.set_running(False)
    saved = listings()
    for node in nodes:
        node.hmp("savevm busy")
    nodes.set_running(True)

    for go_on in await_progress, finish:
        go_on(jobs)
        nodes.set_running(False)
        assert all(now != then for now, then in zip(listings(), saved))
        for node in nodes:
            node.hmp("loadvm busy")
        assert listings() == saved
        nodes.set_running(True)
        await_progress(jobs)
    finish(jobs)
    nodes.check_logs()


def test_both_nodes_go_back_to_a_snapshot(nodes):
    jobs = [Transfer(*nodes), *(repeat(node, PAGING) for node in nodes)]
    go_back_twice(nodes, jobs, ["commands", "qps"])


def test_checking_adapter_goes_back_with_its_rules(tmp_path):
    with contextlib.closing(Nodes(tmp_path, "--check")) as nodes:
        node, = nodes
        node.adapter.add_fault("packet=tx,probability=1%,delay=1ms")
        node.adapter.add_fault("page,every=3,delay=20ms")
        go_back_twice(nodes, [Transfer(node, node), repeat(node, PAGING)],
                      ["commands", "faults"])
        assert all(rule["fired"] for rule in node.adapter.query("faults"))


def test_each_node_migrates_amid_rc_and_nvme(nodes):
    host, target = nodes
    target.run(START_TARGET)
    host.run(f"""modprobe nvme-rdma; VCX_ADDR={target.addr}
                 {CONNECT} --keep-alive-tmo 60
                 until test -b /dev/nvme0n1; do sleep 0.1; done""")
    jobs = [Transfer(host, target), Transfer(target, host),
            repeat(host, WRITE_AND_READ_BACK)]
    await_progress(jobs)
    for node, peer in (target, host), (host, target):
        node.migrate(peer)
        await_progress(jobs)
    finish(jobs)

    assert (target.run("head -c 512K /tmp/disk | md5sum")
            == host.run("md5sum </tmp/data"))
    host.run(f"nvme disconnect -n {NAME}")
    target.run(STOP_TARGET)
    nodes.check_logs()


def test_node_of_a_fabric_migrates(tmp_path):
    with contextlib.closing(Nodes(tmp_path, "--driver", "vcx,mlx5,rxe",
                                  "--mkey-cache", "cold")) as nodes:
        node, peer, soft = nodes
        jobs = [Transfer(node, peer), Transfer(soft, node)]
        await_progress(jobs)
        destination = node.start_destination()
        assert node.send_to(destination)["status"] == "completed"
        node.qemu.quit()
        node.qemu = destination
        await_progress(jobs)
        finish(jobs)
        nodes.check_logs()


def test_peer_outlasts_a_pause_that_fills_the_cable(nodes):
    node, peer = nodes
    transfer = Transfer(peer, node)
    transfer.await_progress()
    destination = node.start_destination("-S")
    assert node.send_to(destination)["status"] == "completed"
    peer.tell("dd if=/dev/zero bs=8k count=64 "
              f">/dev/udp/{node.addr}/9 2>/dev/null &")
    wait_until(lambda: any(drop["cause"] == "netdev-stalled"
                           for drop in peer.adapter.query("drops")))
    destination.qmp("cont")
    node.hand_over(destination, peer)
    transfer.await_progress()
    transfer.finish()
    nodes.check_logs()


def test_source_goes_on_when_other_properties_are_refused(nodes):
    peer, node = nodes
    transfer = Transfer(peer, node)
    transfer.await_progress()
    destination = node.start_destination("-global", "vcx.max-qps=128")
    assert node.send_to(destination)["status"] == "failed"
    assert destination.process.wait(DEADLINE) == 1
    destination.log.expect(
        "vcx: cannot load the saved state of vcx0: it was saved with "
        r"max-qps='\d+', and this adapter has '128'$", required=True)
    # QEMU adds its own words, which depend on how far it had come.
    destination.log.expect("vcx-identity|load of migration failed",
                           required=False)
    node.qemu.log.expect(r"failed to save .*\(ram\)|Unable to write to socket",
                         required=False)

    transfer.await_progress()
    transfer.finish()
    nodes.check_logs()
