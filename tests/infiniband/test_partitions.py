# SPDX-License-Identifier: GPL-2.0-or-later
"""P_Keys from OpenSM's partition file decide who may talk to whom."""

import pytest

from support.peers import Ends
from support.subnet import PATIENT, PORT, RECONFIGURE, Events, fields
from vcxlib.common.errors import VcxError

FILE = "/etc/opensm/partitions.conf"
# Node 0 is a full member, and the others are limited ones.
PARTITIONS = """
Default=0x7fff, ipoib: ALL=full;
Red=0x0010, ipoib: ALL=limited, SELF=full;
"""
WRITE = "ib_write_bw -d $VCX_DEV -F -n 5 -u 12 --pkey_index="


def await_pkeys(trio, pkeys):
    for guest, pkey in zip(trio, pkeys):
        guest.wait_until(f"grep -x {pkey} {PORT}/pkeys/1")


@pytest.fixture
def events(member):
    return Events(member)


@pytest.fixture(autouse=True)
def partitioned(trio, events):
    trio[0].run(f"cat >{FILE}; {RECONFIGURE}", stdin=PARTITIONS)
    await_pkeys(trio, ["0x8010", "0x0010", "0x0010"])
    yield
    trio[0].run(f"rm {FILE}; {RECONFIGURE}")
    await_pkeys(trio, ["0x0000"] * 3)


def violations(guest):
    return int(fields(guest, f"smpquery {PATIENT} -D portinfo 0")[
        "PkeyViolations"])


def check_refused(ends, client_index, server_index):
    before = violations(ends.server)
    ends.client.expect_qemu("retries ran out")
    with pytest.raises(VcxError, match="Failed status 12"):
        ends.run(f"{WRITE}{server_index} -p {{port}} || true",
                 f"{WRITE}{client_index} -p {{port}} {{server}}")
    assert violations(ends.server) > before


def test_limited_member_reaches_a_full_one(trio, member, events):
    events.wait_for("PKEY_CHANGE")
    before = violations(trio[0]), violations(member)
    assert "65536" in Ends(member, trio[0]).over_tcp(f"{WRITE}1")
    assert (violations(trio[0]), violations(member)) == before


def test_limited_members_do_not_reach_each_other(trio, member):
    other, = set(trio[1:]) - {member}
    check_refused(Ends(other, member), 1, 1)


def test_other_partition_is_refused(trio, member):
    check_refused(Ends(trio[0], member), 1, 0)


def test_child_interfaces_of_ipoib(trio, member):
    for node, guest in enumerate(trio):
        guest.run("ip link add red link $VCX_NETDEV type ipoib pkey 0x8010; "
                  f"ip address add 192.0.2.{node + 1}/24 dev red; "
                  "ip link set red up")
    for guest in trio[1:]:
        guest.wait_until("ping -c 1 -W 1 192.0.2.1")
    other = 5 - member.lid
    assert member.run(f"ping -c 1 -W 2 192.0.2.{other}", check=False).status
    for guest in trio:
        guest.run("ip link delete red")
