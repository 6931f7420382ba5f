# SPDX-License-Identifier: GPL-2.0-or-later
"""Random verbs from unprivileged processes, while vcx_ib comes and goes."""

import json
import os
import random
import re
import time

from support.mkeys import assert_stock_agrees, objects, objects_but_keys
from support.probe import BIND, UNBIND

SEED = int(os.environ.get("VCX_TEST_SEED", "1"))
WORKERS = 4
MOST_KILLS_BETWEEN_REBINDS = 8

# Only the adapter knows that a QP has failed, or how full a CQ is.
REFUSALS = r"(MODIFY_CQ|\w+2\w+_QP)"


def stress(guest, rebinds=0, seconds=0):
    """Go on until both have been reached."""
    print(f"VCX_TEST_SEED={SEED}")
    choices = random.Random(SEED)
    guest.expect_kernel(rf"{REFUSALS}\(.*failed|CQ error on CQN",
                        required=False)
    guest.expect_qemu(f"^vcx: (QP 0x|CQ 0x|{REFUSALS}: )", required=False)

    guest.run(UNBIND)
    unbound = objects(guest)
    guest.run(BIND)
    guest.wait_for_rdma()
    idle = objects_but_keys(guest)
    faults = guest.counts()["PAGE_FAULT_RESUME"]

    job = guest.start(["random-verbs", WORKERS, SEED], user="nobody")

    def await_kills():
        kills = len(re.findall("^kill ", job.stdout, re.M))
        # Each has its own deadline, so only a standstill fails the test.
        for more in range(choices.randint(2, MOST_KILLS_BETWEEN_REBINDS)):
            job.wait_for_output(f"^kill {kills + more + 1}$")

    end, done = time.monotonic() + seconds, 0
    while done < rebinds or time.monotonic() < end:
        await_kills()
        guest.run(UNBIND)
        assert objects(guest) == unbound
        guest.run(BIND)
        done += 1
    await_kills()
    totals = json.loads(job.wait().stdout.splitlines()[-1])

    # This time no removal has cleaned up after the processes.
    assert objects_but_keys(guest) == idle
    guest.wait_for_rdma()
    guest.run("loopback-write")
    assert_stock_agrees(guest)
    # Lockdep turns itself off at its first report, or when it is full.
    guest.run("grep 'debug_locks: *1' /proc/lockdep_stats")

    succeeded = totals.pop("succeeded")
    totals |= {"verbs": sum(succeeded.values()), "rebinds": done,
               "page faults": guest.counts()["PAGE_FAULT_RESUME"] - faults}
    print(totals, succeeded, sep="\n")
    assert all(totals.values()) and all(succeeded.values())
