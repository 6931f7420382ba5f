# SPDX-License-Identifier: GPL-2.0-or-later
"""bind, unbind, selftest and survey on a card with two InfiniBand ports."""

import json
import re

import pytest

from support.cards import OURS, STOCK, netdev, rdma_device, refusal, sysfs
from support.command import DEADLINE
from support.subnet import PATIENT

# OpenSM runs on the first.
MANAGER, MEMBER = "0000:00:14.0", "0000:00:14.1"


@pytest.fixture
def host(shared_guest):
    """mlx5_ib drives both ports, and IPoIB is up."""
    return shared_guest(driver="mlx5", link="ib", ports=2, adapters=2,
                        append=["mlx5_core.prof_sel=0"])


def holder(host):
    link = host.run(f"readlink {sysfs(MEMBER)}/mlx5_core.rdma.*/driver").stdout
    return link.strip().rpartition("/")[2].removesuffix(".rdma")


def await_ipoib(host):
    """The guest's agent configures each new interface."""
    host.wait_until(f"grep 1 {sysfs(MEMBER)}/net/*/carrier")
    return netdev(host, MEMBER)


def move(host, verb):
    host.run(f"ip link set {await_ipoib(host)} down")
    said = host.run(f"vcx {verb} {MEMBER}").stderr
    await_ipoib(host)
    return said


@pytest.fixture
def bound(host):
    move(host, "bind")
    yield host
    move(host, "unbind")


def test_subnet_manager_is_named(host):
    pid = host.run("pidof opensm").stdout.strip()
    assert f"process {pid} (opensm)" in refusal(host, f"vcx bind {MANAGER}")
    assert "in use by a subnet manager" in refusal(
        host, f"vcx bind --dry-run {MANAGER}", user="nobody")
    assert "opensm" not in refusal(host, f"vcx bind {MEMBER}")


def test_other_management_program_is_named(host):
    server = host.start(f"exec ibping -S -C {rdma_device(host, MEMBER)}")
    host.wait_until("ls -l /proc/$(pidof ibping)/fd | grep umad")
    assert re.search(r"in use by process \d+ \(ibping\);",
                     refusal(host, f"vcx bind {MEMBER}"))
    server.kill()


def test_ipoib_must_be_down(host):
    name = await_ipoib(host)
    host.run(f"ip link add red link {name} up type ipoib")
    said = refusal(host, f"vcx bind {MEMBER}")
    assert "in use" not in said and holder(host) == STOCK

    host.run(said.rpartition("run: ")[2])
    done = host.run(f"vcx bind --dry-run {MEMBER}")
    assert f"{name}, red will go" in done.stderr
    assert "would bind" in done.stdout
    host.run(f"ip link delete red; ip link set {name} up")


def test_ipoib_in_another_namespace_counts(host):
    host.reusable = False
    host.run(f"ip netns add away; ip link set {await_ipoib(host)} netns away")
    assert "kernel module ib_ipoib" in refusal(host, f"vcx bind {MEMBER}")


def test_port_keeps_its_place_in_the_subnet(host):
    def identity():
        return host.run(
            f"cd {sysfs(MEMBER)}/infiniband/*; cat node_guid sys_image_guid; "
            "cd ports/1; cat lid sm_lid state phys_state rate cap_mask "
            "gids/* pkeys/*").stdout

    before = identity()
    assert "will go" in move(host, "bind")
    assert holder(host) == OURS and identity() == before
    # The other port asks, through the switch.
    host.wait_until(f"smpquery {PATIENT} -C {rdma_device(host, MANAGER)} "
                    f"nodedesc 17 | grep {rdma_device(host, MEMBER)}")

    assert "carries IPoIB" in refusal(host, "vcx unbind")
    move(host, "unbind")
    assert holder(host) == STOCK and identity() == before


def test_selftest_needs_no_ipoib(bound):
    name = await_ipoib(bound)
    done = bound.run(f"ip link set {name} down; cd $(mktemp -d); "
                     "vcx selftest; cat *.md", timeout=DEADLINE)
    bound.run(f"ip link set {name} up")
    assert not re.search("^(skipped|FAILED)", done.stdout, re.M)
    assert "ok      rdma_cm" in done.stdout
    assert "link_layer: InfiniBand" in done.stdout


def test_selftest_asks_for_a_subnet(bound):
    bound.qmp("set_link", name="vcx1", up=False)
    bound.wait_until(f"grep DOWN {sysfs(MEMBER)}/infiniband/*/ports/1/state")
    done = bound.run("cd $(mktemp -d); vcx selftest", check=False)
    bound.qmp("set_link", name="vcx1", up=True)
    assert done.status == 1 and "a subnet manager" in done.stdout


@pytest.mark.parametrize("address, driver", [(MANAGER, STOCK), (MEMBER, OURS)])
def test_survey(bound, address, driver):
    bound.expect_qemu(r"QP 0x\w+ ")
    text = bound.run(f"vcx survey --json {address}", timeout=3600).stdout
    record = json.loads(text)
    assert (record["driver"], record["link_layer"]) == (driver, "InfiniBand")
    assert record["probes"]["write-correct"]["status"] == 0
    reasons = [each["skipped"] for each in record["probes"].values()
               if "skipped" in each]
    assert all("MTU" in reason for reason in reasons), reasons
    assert bound.guid[2:] not in text
