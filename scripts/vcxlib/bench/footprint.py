# SPDX-License-Identifier: GPL-2.0-or-later
"""What it costs to have many objects, to do nothing, and to start."""

import functools
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence

from ..build.paths import SOURCE
from ..common.errors import VcxError
from ..vm.guest import Vm
from .lab import Job, booted, heap_bytes, numbers, share_of_a_core
from .result import Result, in_turn

SCALES = {"scale": ("mrs", 100_000), "scale/qps": ("qps", 10_000)}
MOST_GROWTH = 1.5
BYTES_PER_KEY = 1024
IDLE_QPS = 100
IDLE_SECONDS = 3
LEAST_GAIN_OF_RESUMING = 4
# InfiniBand may take this many times as long to start as RoCE.
MOST_COST_OF_A_SUBNET = 2


def accumulate(guest: Vm, kind: str, count: int) -> list[float]:
    """Return microseconds for all and for a tenth, and bytes, per object."""
    numbers(guest, "rmmod vcx_ib")
    guest.bring_up()
    before = heap_bytes(guest)
    job = Job(guest, f"verbs-bench {kind} 1 {count}")
    costs = list(map(float, job.first_line().split()))
    growth = heap_bytes(guest) - before
    job.finish()
    return [*costs, growth / count]


def scale(_names: Sequence[str]) -> Iterator[Result]:
    with booted("vcx") as (guest,):
        for name, (kind, count) in SCALES.items():
            late, early, sizes = zip(*in_turn(
                functools.partial(accumulate, guest, kind, count))[0])
            yield Result(name, "us", late, early, "a tenth as many",
                         1 / MOST_GROWTH)
            if kind == "mrs":
                # Later runs reuse the memory that the first has freed.
                yield Result("scale/memory", "bytes", sizes[:1],
                             [BYTES_PER_KEY], "the limit", 1)


def idle(_names: Sequence[str]) -> Iterator[Result]:
    with booted("vcx") as (ours,), booted("rxe") as (theirs,):
        for guest in ours, theirs:
            Job(guest, f"verbs-bench qps 1 {IDLE_QPS}").first_line()
        shares = in_turn(*(functools.partial(share_of_a_core, guest,
                                             IDLE_SECONDS)
                           for guest in (ours, theirs)))
        yield Result("idle", "% of a core", shares[0], shares[1], "Soft-RoCE")


def time_to_run(*options: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        # Several nodes would note each time that they moved no RDMA traffic.
        done = subprocess.run([SOURCE / "scripts/vcx", "run", *options,
                               "--", "true"], cwd=folder, input="",
                              stderr=subprocess.PIPE, text=True, check=False)
        if done.returncode:
            raise VcxError(f"`vcx run -- true` failed: {done.stderr.strip()}")
        return time.perf_counter() - start


def boot(_names: Sequence[str]) -> Iterator[Result]:
    for name, nodes in ("boot", "1"), ("boot/2", "2"):
        run = functools.partial(time_to_run, "--nodes", nodes)
        # This one builds and saves whatever the others will find.
        run()
        resumed, booted_afresh = in_turn(run, lambda: run("--fresh-boot"))
        yield Result(name, "s", resumed, booted_afresh, "a fresh boot",
                     LEAST_GAIN_OF_RESUMING)


def infiniband_boot(_names: Sequence[str]) -> Iterator[Result]:
    for name, options in (("ib-boot", ["--nodes", "1"]),
                          ("ib-boot/2", ["--nodes", "2"]),
                          ("ib-boot/fresh", ["--fresh-boot"])):
        runs = [functools.partial(time_to_run, *options, "--link", link)
                for link in ("ib", "eth")]
        for run in runs:
            run()
        ours, theirs = in_turn(*runs)
        yield Result(name, "s", ours, theirs, "RoCE",
                     1 / MOST_COST_OF_A_SUBNET)
