# SPDX-License-Identifier: GPL-2.0-or-later
"""Eight nodes on one fabric.  qtest/fabric-test.c has the netdev's details."""

import pytest

from support.crowd import (KIB, KINDS, Crowd, not_run_by_the_host,
                           nothing_lost_or_repeated)
from support.harness import wait_until
from vcxlib.bench.crowd import AllToAll


@pytest.fixture
def guests(shared_guest):
    return shared_guest(drivers=("vcx", "mlx5") * 4, memory="512M",
                        mkey_cache="cold")


def test_all_to_all_without_a_retransmission(guests):
    """A frame that reached another node would be among that one's drops."""
    crowd = Crowd(guests, 32, 64 * KIB)
    with nothing_lost_or_repeated(guests):
        crowd.move(*KINDS)
    crowd.finish()


def test_benchmark(guests):
    traffic = AllToAll([guest.vm for guest in guests[:3]])
    assert traffic.bandwidth(messages=2) > 0
    traffic.finish()


def test_stopped_node_cuts_no_other_off(guests):
    sender, peer, stopped = guests[:3]
    crowd = Crowd([sender, peer], 32, 64 * KIB)
    sender.run(["ping", "-c", "1", stopped.addr])
    with not_run_by_the_host([stopped]):
        flood = sender.start("dd if=/dev/zero bs=8k count=512 "
                             f">/dev/udp/{stopped.addr}/9")
        wait_until(lambda: any(drop["cause"] == "netdev-stalled"
                               for drop in sender.vm.adapter.query("drops")))
        crowd.move(*KINDS)
        flood.wait()
    crowd.finish()
    sender.run(["ping", "-c", "1", "-w", "60", stopped.addr])
