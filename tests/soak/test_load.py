# SPDX-License-Identifier: GPL-2.0-or-later
"""Thousands of busy QPs on a host with too few cores, and a million keys."""

import contextlib
import os
import subprocess
import sys

import pytest

from support.command import VCX
from support.crowd import KIB, KINDS, PATIENT, Crowd, nothing_lost_or_repeated
from support.peers import MIB, Ends, Transfer
from vcxlib.bench.lab import heap_bytes

KEYS = 1_000_000


@contextlib.contextmanager
def busy_host():
    """Two more processes for each core want all of it."""
    with contextlib.ExitStack() as stack:
        for _ in range(2 * len(os.sched_getaffinity(0))):
            stack.callback(stack.enter_context(subprocess.Popen(
                [sys.executable, "-c", "while True: pass"])).kill)
        yield


@pytest.mark.parametrize("second", [0, 1], ids=["loopback", "wire"])
@pytest.mark.parametrize("qps", [4096, 40960])
def test_busy_qps(shared_guest, qps, second):
    nodes = shared_guest(drivers=("vcx", "mlx5"), memory="4G", cpus=2,
                         device=PATIENT)
    guests = [nodes[0], nodes[second]]
    crowd = Crowd(guests, qps, 32 * KIB)
    with nothing_lost_or_repeated(guests), busy_host():
        crowd.move(*KINDS)
    crowd.finish()


def test_sixteen_nodes(boot):
    """With a card's time-outs, which the host's delays exceed."""
    guests = boot(drivers=("vcx", "mlx5") * 8, memory="512M",
                  mkey_cache="cold")
    crowd = Crowd(guests, 32, 256 * KIB)
    with nothing_lost_or_repeated(guests), busy_host():
        crowd.move(*KINDS)
    crowd.finish()


def test_listing_a_million_keys(boot):
    lister, peer = boot(drivers=("vcx", "mlx5"), memory="4G", cpus=2)
    lister.start(["verbs-bench", "mrs", 1, KEYS]).wait_for_output(r"\n", 1800)
    transfer = Transfer(Ends(peer, lister)).start()
    transfer.await_progress()
    before = heap_bytes(lister.vm)

    with subprocess.Popen([VCX, "show", "mkeys", "--name", lister.name,
                           "--node", "0"], stdout=subprocess.PIPE) as show:
        assert sum(1 for _ in show.stdout) > KEYS
        _, status, usage = os.wait4(show.pid, 0)
    assert status == 0 and usage.ru_maxrss * KIB < 64 * MIB
    assert lister.run("vcx show mkeys --filter mode=pa", timeout=1800).stdout \
        .count(" pa ") > 0
    assert heap_bytes(lister.vm) - before < 32 * MIB
    transfer.finish()
