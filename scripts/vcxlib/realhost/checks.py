# SPDX-License-Identifier: GPL-2.0-or-later
"""What vcx selftest tries on a function that vcx_ib holds."""

import ipaddress
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from . import tools
from .function import Function
from .holders import holders

DEBUGFS = Path("/sys/kernel/debug")
# A page list inside the UMR, one outside it, and a message of many packets.
SIZES = [4 << 10, 128 << 10, 2 << 20]
ROUNDS = 4
MRS_PER_ROUND = 2
TRANSFER_DEADLINE = 120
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


def usable_gid(port: Path) -> int | None:
    """Prefer RoCE v2, and then IPv4, as most programs do."""
    if "ACTIVE" not in tools.read(port / "state"):
        return None
    ranked = []
    for path in port.glob("gids/*"):
        if ((kind := tools.read(port / "gid_attrs/types" / path.name))
                and (gid := tools.read(path))):
            ranked.append((kind != "RoCE v2",
                           not ipaddress.IPv6Address(gid).ipv4_mapped,
                           int(path.name)))
    return min(ranked)[-1] if ranked else None


def await_gid(port: Path) -> int | None:
    deadline = time.monotonic() + PORT_DEADLINE
    while (gid := usable_gid(port)) is None and time.monotonic() < deadline:
        time.sleep(POLL_INTERVAL)
    return gid


def transfer(program: Path, device: Path, gid: int, size: int) -> Verdict:
    check = f"loopback of {size >> 10} KiB"
    try:
        said = tools.run(program, "-n", str(ROUNDS), "-s", str(size),
                         env={"VCX_DEV": device.name, "VCX_GID": str(gid)},
                         timeout=TRANSFER_DEADLINE)
    except tools.ToolError as error:
        return Verdict("FAILED", check, str(error))
    return Verdict("ok", check, said.strip())


def judge_cache(function: Function, before: dict[str, int]) -> Verdict:
    if not before["entries"]:
        return Verdict("skipped", "cache", "it is off, by mkey_cache=off or "
                       "because this card's UMR cannot set a page size")
    after = cache_totals(function)
    grown = {name: after[name] - before[name] for name in after}
    # Only the first round of each size may find its entry empty.
    least_hits = len(SIZES) * (ROUNDS - 1) * MRS_PER_ROUND
    is_sound = (grown["hits"] >= least_hits and not grown["failures"]
                and (grown["in_use"] <= 0 or holders(function)))
    return Verdict(
        "ok" if is_sound else "FAILED", "cache",
        f"{grown['hits']} hits (at least {least_hits} are due), "
        f"{grown['misses']} misses, {grown['failures']} failed creations, "
        f"{grown['in_use']} more keys lent, {after['idle']} in stock")


def run_checks(function: Function, device: Path,
               program: Path) -> Iterator[Verdict]:
    port = device / "ports/1"
    gid = await_gid(port)
    if gid is None:
        names = ", ".join(netdev.name for netdev in function.netdevs)
        yield Verdict("FAILED", "port", "it is not active with a GID; bring "
                      f"up the link of {names or 'its network interface'}")
        return
    yield Verdict("ok", "port", f"active; GID {gid} is "
                  + tools.read(port / f"gid_attrs/types/{gid}"))

    before = cache_totals(function) if cache_table(function) else None
    for size in SIZES:
        yield transfer(program, device, gid, size)
    if before and cache_table(function):
        yield judge_cache(function, before)
    else:
        yield Verdict("FAILED", "cache", "its table cannot be read; is "
                      f"debugfs mounted on {DEBUGFS}?")
