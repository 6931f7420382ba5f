# SPDX-License-Identifier: GPL-2.0-or-later
"""The users of an InfiniBand port that the RDMA core's accounts do not show.

A management program has no verbs object, and IPoIB has some even when idle.
"""

import contextlib
import os
import stat
from collections.abc import Iterator
from pathlib import Path

from . import tools
from .function import Function

INTERFACES = Path("/sys/class/net")
IPOIB = "ib_ipoib"
ARPHRD_INFINIBAND = "32"
IFF_UP = 1
# In a port's capability mask.
IS_SUBNET_MANAGER = 2


def flag(path: Path, bit: int) -> bool:
    return bool(int(tools.read(path) or "0", 16) & bit)


def ipoib_interfaces(function: Function) -> list[Path]:
    """Those of partitions too.  They go when the RDMA device does."""
    parents = {tools.read(netdev / "ifindex") for netdev in function.netdevs}
    return [netdev for netdev in sorted(INTERFACES.iterdir())
            if tools.read(netdev / "type") == ARPHRD_INFINIBAND
            and tools.read(netdev / "iflink") in parents]


def running_interfaces(function: Function) -> list[str]:
    return [netdev.name for netdev in ipoib_interfaces(function)
            if flag(netdev / "flags", IFF_UP)]


def has_subnet_manager(function: Function) -> bool:
    return any(flag(path, IS_SUBNET_MANAGER) for path
               in function.path.glob("infiniband/*/ports/*/cap_mask"))


def open_devices(process: Path) -> Iterator[str]:
    """Match by number, since a container has its own names for devices."""
    with contextlib.suppress(OSError):
        for link in (process / "fd").iterdir():
            with contextlib.suppress(OSError):
                # Asking about any other file could hang on a dead server.
                if not os.readlink(link).startswith("/dev/"):
                    continue
                if stat.S_ISCHR((found := link.stat()).st_mode):
                    yield (f"{os.major(found.st_rdev)}:"
                           f"{os.minor(found.st_rdev)}")


def management_programs(function: Function) -> Iterator[dict[str, object]]:
    """Describe them as `rdma resource` would.  Only root sees them all."""
    devices = {tools.read(path)
               for path in function.path.glob("infiniband_mad/*/dev")}
    for process in Path("/proc").glob("[0-9]*") if devices else ():
        if devices.intersection(open_devices(process)):
            yield {"pid": process.name, "comm": tools.read(process / "comm")}
