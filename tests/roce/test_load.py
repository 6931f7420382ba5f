# SPDX-License-Identifier: GPL-2.0-or-later
"""Load and delay make transfers slow, but no packet is lost or sent twice."""

import os
import signal
import time

import pytest

from crowd import KIB, KINDS, Crowd, nothing_lost_or_repeated
from harness import wait_until
from vcxlib.bench.lab import qemu_folder


@pytest.fixture
def guests(nodes):
    return list(nodes.values())


def test_many_busy_qps(guests):
    """tests/soak has more of them, on a busy host."""
    crowd = Crowd(guests, 1024, 128 * KIB)
    with nothing_lost_or_repeated(guests):
        crowd.move(*KINDS)
    crowd.finish()


@pytest.mark.parametrize("direction", ["tx", "rx"])
def test_delay_loses_nothing(guests, direction):
    crowd = Crowd(guests, 128, 256 * KIB)
    for guest in guests:
        guest.add_fault(f"packet={direction},delay=20ms")
    with nothing_lost_or_repeated(guests):
        crowd.move("write", "read")
    crowd.finish()
    assert all(guest.fired() > 2 * 128 * 256 for guest in guests)


def test_host_that_runs_neither_qemu_for_a_while(guests):
    crowd = Crowd(guests, 4, 4 * KIB)
    threads = [int(qemu_folder(guest.vm).name) for guest in guests]
    # So that answers are still to come when the two are stopped.
    guests[0].add_fault("packet=tx,delay=50ms")
    with nothing_lost_or_repeated(guests):
        crowd.order("write")
        wait_until(guests[0].fired, interval=0)
        try:
            for thread in threads:
                os.kill(thread, signal.SIGSTOP)
            # The length of the pause is what is being tested.
            time.sleep(1)
        finally:
            for thread in threads:
                os.kill(thread, signal.SIGCONT)
        crowd.check()
    crowd.finish()
