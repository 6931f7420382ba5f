# SPDX-License-Identifier: GPL-2.0-or-later
"""Many busy QPs between nodes, with no packet lost or repeated."""

import contextlib
import os
import signal

from vcxlib.bench.crowd import replies
from vcxlib.bench.lab import qemu_folder

KIB = 1024
KINDS = ["write", "read", "send"]
DEADLINE = 900
# For delays and pauses that are longer than a card's first time-outs.
PATIENT = {"min-ack-timeout-ms": "250"}
COUNTERS = ("roce_adp_retrans local_ack_timeout_err duplicate_request "
            "out_of_sequence packet_seq_err implied_nak_seq_err")


def mishaps(guest):
    counters = guest.run("cd /sys/class/infiniband/$VCX_DEV/ports/1/"
                         f"hw_counters; grep . {COUNTERS}").stdout.split()
    # Ethernet has its own, such as the neighbours' multicast.
    return counters, guest.vm.adapter.query("drops", filter="direction=tx"), [
        drop for drop in guest.vm.adapter.query("drops", filter="direction=rx")
        if drop["cause"] != "no-queue"]


@contextlib.contextmanager
def nothing_lost_or_repeated(guests):
    before = list(map(mishaps, guests))
    yield
    after = list(map(mishaps, guests))
    changes = [f"node {node}: {old} became {new}"
               for node, (old, new) in enumerate(zip(before, after))
               if old != new]
    assert not changes, "\n".join(changes)


@contextlib.contextmanager
def not_run_by_the_host(guests):
    threads = [int(qemu_folder(guest.vm).name) for guest in guests]
    try:
        for thread in threads:
            os.kill(thread, signal.SIGSTOP)
        yield
    finally:
        for thread in threads:
            os.kill(thread, signal.SIGCONT)


class Crowd:
    """The program crowd in each guest, with so many QPs to each other."""

    def __init__(self, guests, qps, size):
        peers = len(guests) - 1
        self._jobs = [guest.start(["crowd", qps, size, peers])
                      for guest in guests]
        self._orders = 0
        lines = [job.wait_for_output(rf"\A(.*\n){{{peers}}}",
                                     DEADLINE)[0].splitlines()
                 for job in self._jobs]
        for job, text in zip(self._jobs, replies(lines)):
            job.write(text)
        self.wait()

    def order(self, word):
        self._orders += 1
        for job in self._jobs:
            job.write(f"{word}\n")

    def wait(self):
        for job in self._jobs:
            job.wait_for_output(f"^done {self._orders}$", DEADLINE)

    def check(self):
        self.wait()
        self.order("check")
        self.wait()

    def move(self, *kinds):
        """All do so at once."""
        for kind in kinds:
            self.order(kind)
            self.check()

    def finish(self):
        for job in self._jobs:
            job.wait(timeout=DEADLINE)
