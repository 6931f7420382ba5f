# SPDX-License-Identifier: GPL-2.0-or-later
"""vcx_ib beside mlx5_ib on a subnet, in both ways that a card has a port."""

import json
import re
from errno import EINVAL

import pytest

from support.peers import Ends
from support.subnet import PATIENT, PORT, RECONFIGURE, fields

PARTITIONS = "Default=0x7fff, ipoib: ALL=full; Red=0x0010, ipoib: ALL=full;"
# What tells two ports apart.
IDENTITY = re.compile(r"(port_lid|GID\[ *0\]):.*")
# Prints the errno of a query to the subnet administrator.
SEND_WITH_PKEY_INDEX = """
import ctypes, sys
umad = ctypes.CDLL("libibumad.so.3", use_errno=True)
SUBNET_ADMINISTRATION, VERSION, GET, SIZE = 3, 2, 1, 256
port = umad.umad_open_port(None, 0)
agent = umad.umad_register(port, SUBNET_ADMINISTRATION, VERSION, 0, None)
header = bytes([1, SUBNET_ADMINISTRATION, VERSION, GET])
mad = ctypes.create_string_buffer(bytes(umad.umad_size()) + header, 2 * SIZE)
umad.umad_set_addr(mad, 1, 1, 0, 0x80010000)
umad.umad_set_pkey(mad, int(sys.argv[1]))
print(umad.umad_send(port, agent, mad, SIZE, 0, 0) and ctypes.get_errno())
"""


@pytest.fixture(params=["off", "on"], ids=["by-smp", "by-vport"])
def pair(request, shared_guest):
    """The first node runs OpenSM."""
    return shared_guest(drivers=("mlx5", "vcx"), link="ib",
                        device={"ib-virt": request.param})


@pytest.fixture
def ours(pair):
    return pair[1]


def proxies(guest):
    listed = json.loads(guest.run("rdma -j resource show qp").stdout)
    return [qp["lqpn"] for qp in listed if qp.get("comm") == "vcx_ib"]


def test_port_looks_the_same(pair):
    def describe(guest):
        text = guest.run("ibv_devinfo -v | sed -n '/\tport:/,$p'; "
                         f"cd {PORT}; cat rate pkeys/*; ls counters").stdout
        return IDENTITY.sub("", text)

    # Then both have the capability bit of a subnet manager.
    issm = pair[1].start("exec sleep infinity 3<> /dev/infiniband/issm0")
    pair[1].wait_until(lambda: int(pair[1].run(f"cat {PORT}/cap_mask").stdout,
                                   16) & 2)
    theirs, mine = map(describe, pair)
    issm.kill()
    assert "InfiniBand" in mine and mine == theirs
    pair[1].wait_until(lambda: describe(pair[1]) != theirs)


def test_subnet_sees_the_description(pair, ours):
    longest = "d" * 64
    ours.run(f"echo -n {longest} > /sys/class/infiniband/$VCX_DEV/node_desc")
    # smpquery keeps the last byte for the end of its string.
    assert longest[1:] in pair[0].run(
        f"smpquery {PATIENT} nodedesc {ours.lid}").stdout


def test_sysfs_has_the_errors_of_the_link(pair, ours):
    ours.qmp("set_link", name="vcx0", up=False)
    ours.wait_until(f"grep DOWN {PORT}/state")
    ours.qmp("set_link", name="vcx0", up=True)
    ours.wait_for_rdma()
    downed = int(ours.run(f"cat {PORT}/counters/link_downed").stdout)
    assert downed == int(fields(pair[0], f"perfquery {PATIENT} {ours.lid}")[
        "LinkDownedCounter"]) > 0


def test_connection_manager_keeps_to_its_partition(pair, ours):
    """The kernel warns of a request whose packet has another P_Key."""
    pair[0].run(f"cat > /etc/opensm/partitions.conf; {RECONFIGURE}",
                stdin=PARTITIONS)
    for guest in pair:
        guest.wait_until(f"grep 0x8010 {PORT}/pkeys/1")
        guest.run("ip link add red link $VCX_NETDEV up type ipoib pkey 0x8010;"
                  f"ip address add 192.0.2.{guest.lid}/24 dev red")
    assert len(proxies(ours)) == 2
    ours.wait_until("ping -c 1 -W 1 192.0.2.1")

    for ends in Ends(*pair), Ends(*reversed(pair)):
        rping = f"rping -v -C 1 -p {{port}} -a 192.0.2.{ends.server.lid}"
        assert "ping data" in ends.over_cm(f"{rping} -s", f"{rping} -c")
    for guest in pair:
        guest.run("ip link delete red")


def test_qp1_refuses_a_pkey_that_the_port_lacks(ours):
    command = ["python3", "-c", SEND_WITH_PKEY_INDEX]
    assert [int(ours.run([*command, index]).stdout)
            for index in (0, 100, 0xffff)] == [0, EINVAL, EINVAL]


def test_qp1_sends_again_after_a_failure(ours):
    ours.expect_qemu("^vcx: QP 0x", required=False)
    ours.add_fault(f"wqe=send,qp={min(proxies(ours))},count=1")
    ours.run("saquery -t 100 -c", check=False)
    assert ours.fired()
    assert "ClassPortInfo" in ours.run(f"saquery {PATIENT} -c").stdout
