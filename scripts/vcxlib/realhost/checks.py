# SPDX-License-Identifier: GPL-2.0-or-later
"""What vcx selftest tries on a function that vcx_ib holds."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from . import DEBUGFS, tools
from .function import Function
from .holders import may_hold_keys
from .port import NEEDS_SUBNET, Port

# A page list inside the UMR, one outside it, and a message of many packets.
SIZES = [4 << 10, 128 << 10, 2 << 20]
# Each with the name by which vcx-selftest knows it, and a size.
FURTHER_CHECKS = {
    "MR of 256 MiB": ("large-mr", 256 << 20),
    "two processes": ("two-processes", 128 << 10),
    "rdma_cm": ("rdma-cm", 128 << 10),
    "UD": ("datagram", 256),
    "re-registration": ("reregistration", 1 << 20),
    "paging": ("paging", 2 << 20),
    "implicit paging": ("implicit-paging", 2 << 20),
}
EXIT_SKIPPED = 77
# As in survey/selftest/memory.c.
ROUNDS = 4
MRS_PER_ROUND = 2
CHECK_DEADLINE = 600
# The kernel fills the GID table some time after a bind.
PORT_DEADLINE = 5
POLL_INTERVAL = 0.1


class Verdict(NamedTuple):
    outcome: Literal["ok", "FAILED", "skipped"]
    check: str
    detail: str

    def __str__(self) -> str:
        return f"{self.outcome:8}{self.check}: {self.detail}"


def cache_table(function: Function) -> str:
    """The one file of the cache that lockdown leaves readable."""
    return tools.read(DEBUGFS / f"mlx5/{function}/mr_cache_entries")


def cache_totals(function: Function) -> dict[str, int]:
    heading, *entries = map(str.split, cache_table(function).splitlines())
    return {"entries": len(entries),
            **{name: sum(int(entry[heading.index(name)]) for entry in entries)
               for name in ("idle", "in_use", "hits", "misses", "failures")}}


def await_gid(port: Port) -> int | None:
    deadline = time.monotonic() + PORT_DEADLINE
    while not (port.is_active and (gids := port.gids())):
        if time.monotonic() > deadline:
            return None
        time.sleep(POLL_INTERVAL)
    return gids[0]


def run_check(title: str, *command: str | Path) -> Verdict:
    try:
        said = tools.run(*command, timeout=CHECK_DEADLINE)
    except tools.ToolError as error:
        return Verdict("skipped" if error.returned == EXIT_SKIPPED
                       else "FAILED", title, str(error))
    return Verdict("ok", title, said.strip())


def judge_cache(function: Function, before: dict[str, int]) -> Verdict:
    if not before["entries"]:
        return Verdict("skipped", "cache", "it is off, by mkey_cache=off or "
                       "because this card's UMR cannot set a page size")
    after = cache_totals(function)
    grown = {name: after[name] - before[name] for name in after}
    # Only the first round of each size may find its entry empty.
    least_hits = len(SIZES) * (ROUNDS - 1) * MRS_PER_ROUND
    is_sound = (grown["hits"] >= least_hits and not grown["failures"]
                and (grown["in_use"] <= 0 or may_hold_keys(function)))
    return Verdict(
        "ok" if is_sound else "FAILED", "cache",
        f"{grown['hits']} hits (at least {least_hits} are due), "
        f"{grown['misses']} misses, {grown['failures']} failed creations, "
        f"{grown['in_use']} more keys lent, {after['idle']} in stock")


def run_checks(function: Function, port: Port,
               program: Path) -> Iterator[Verdict]:
    gid = await_gid(port)
    if gid is None:
        names = ", ".join(port.netdevs) or "its network interface"
        yield Verdict("FAILED", "port", "it is not active with a GID; " + (
            NEEDS_SUBNET if port.is_infiniband
            else f"bring up the link of {names}"))
        return
    yield Verdict("ok", "port", "active; " + (
        "it is InfiniBand" if port.is_infiniband
        else f"GID {gid} is {port.gid_type(gid)}"))
    command = program, port.device.name, str(gid)

    before = cache_totals(function) if cache_table(function) else None
    for size in SIZES:
        yield run_check(f"loopback of {size >> 10} KiB", *command, "writes",
                        str(size))
    if before and cache_table(function):
        yield judge_cache(function, before)
    else:
        yield Verdict("FAILED", "cache", "its table cannot be read; is "
                      f"debugfs mounted on {DEBUGFS}?")
    for title, (name, size) in FURTHER_CHECKS.items():
        yield run_check(title, *command, name, str(size))
