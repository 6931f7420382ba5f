# SPDX-License-Identifier: GPL-2.0-or-later
"""Whether this machine is reached through a function."""

from collections.abc import Iterator
from pathlib import Path

from . import tools
from .function import Function


def stack(netdev: Path) -> Iterator[str]:
    """Yield an interface and the VLANs, bonds and bridges above it."""
    yield netdev.name
    for upper in netdev.glob("upper_*"):
        yield from stack(upper.resolve())


def default_route_interfaces(function: Function) -> list[str]:
    used = {hop.get("dev") for family in ("-4", "-6")
            for route in tools.rows("ip", family, "route", "show", "default",
                                    "table", "all")
            for hop in route.get("nexthops", [route])}
    return sorted({name for netdev in function.netdevs
                   for name in stack(netdev) if name in used})
