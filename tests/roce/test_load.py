# SPDX-License-Identifier: GPL-2.0-or-later
"""Load and delay make transfers slow, but no packet is lost or sent twice."""

import time

import pytest

from support.crowd import (KIB, KINDS, PATIENT, Crowd, not_run_by_the_host,
                           nothing_lost_or_repeated)
from support.harness import wait_until


@pytest.fixture
def guests(shared_guest):
    return shared_guest(drivers=("vcx", "mlx5"), device=PATIENT)


def test_quick_time_outs_fail_no_busy_qp(nodes):
    crowd = Crowd(list(nodes.values()), 1024, 32 * KIB)
    crowd.move(*KINDS)
    crowd.finish()


def test_many_busy_qps(guests):
    """tests/soak has more of them, on a busy host."""
    crowd = Crowd(guests, 1024, 64 * KIB)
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


@pytest.mark.parametrize("qps, size, delay", [
    (4, 4 * KIB, "50ms"), (256, 256 * KIB, "1us")], ids=["idle", "full"])
def test_host_that_runs_neither_qemu_for_a_while(guests, qps, size, delay):
    """Answers are still to come, on an idle cable or a full one."""
    crowd = Crowd(guests, qps, size)
    guests[0].add_fault(f"packet=tx,delay={delay}")
    with nothing_lost_or_repeated(guests):
        for _ in range(2):
            crowd.order("write")
        wait_until(guests[0].fired, interval=0)
        # The length of the pause is what is being tested.
        with not_run_by_the_host(guests):
            time.sleep(3)
        crowd.check()
    crowd.finish()
