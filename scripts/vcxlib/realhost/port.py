# SPDX-License-Identifier: GPL-2.0-or-later
"""A port of an mlx5 RDMA device, under whichever driver."""

import ipaddress
from pathlib import Path
from typing import NamedTuple

from ..common.errors import VcxError
from . import CORE, OURS, STOCK, tools
from .function import driver_of, full_address

DEVICES = Path("/sys/class/infiniband")
NEEDS_SUBNET = "it needs a cable and a subnet manager"
# Its bytes in a GID.
GUID = slice(8, 16)


class Port(NamedTuple):
    device: Path
    number: int = 1

    @property
    def path(self) -> Path:
        return self.device / f"ports/{self.number}"

    @property
    def parent(self) -> Path:
        """A PCI function, or a subfunction of one."""
        return (self.device / "device").resolve()

    @property
    def driver(self) -> str:
        drivers = map(driver_of, self.parent.glob(f"{CORE}.rdma.*"))
        return OURS if f"{OURS}.rdma" in drivers else STOCK

    @property
    def netdevs(self) -> list[str]:
        return sorted(path.name for path in self.parent.glob("net/*"))

    @property
    def state(self) -> str:
        return tools.read(self.path / "state").rpartition(" ")[2]

    @property
    def is_active(self) -> bool:
        return "ACTIVE" in self.state

    @property
    def link_layer(self) -> str:
        return tools.read(self.path / "link_layer")

    @property
    def is_infiniband(self) -> bool:
        return self.link_layer == "InfiniBand"

    def describe(self) -> str:
        details = [self.parent.name, *self.netdevs[:1], self.state.lower()]
        return f"{self.device.name} ({', '.join(details)})"

    def gid_type(self, index: int) -> str:
        return tools.read(self.path / f"gid_attrs/types/{index}")

    def gids(self) -> list[int]:
        """Prefer RoCE v2, and then IPv4, as most programs do."""
        ranked = []
        for path in self.path.glob("gids/*"):
            if (kind := self.gid_type(int(path.name))) and (
                    text := tools.read(path)):
                gid = ipaddress.IPv6Address(text)
                # InfiniBand's unused entries have a prefix, but no GUID.
                if any(gid.packed[GUID]) or not self.is_infiniband:
                    ranked.append((kind != "RoCE v2", not gid.ipv4_mapped,
                                   gid.is_link_local, int(path.name)))
        return [rank[-1] for rank in sorted(ranked)]


def all_ports() -> list[Port]:
    """Return the first port of each device."""
    return [Port(device) for device in sorted(DEVICES.glob("*"))
            if (driver_of(device / "device") or "").startswith(CORE)]


def choose(name: str | None, number: int) -> Port:
    """Without a name, take the only device, or the only active one."""
    ports = all_ports()
    if not ports:
        raise VcxError(f"there is no RDMA device of {CORE}'s here; if "
                       "'lspci -d 15b3:' lists a card, run: "
                       f"modprobe {STOCK}")
    if name is None:
        found = [each for each in ports if each.is_active] or ports
    else:
        found = [each for each in ports if (full_address(name) or name) in (
            each.device.name, each.parent.name, *each.netdevs)]
    if len(found) != 1:
        problem = ("there are several devices" if found
                   else f"'{name}' is no mlx5 RDMA device")
        raise VcxError(f"{problem}; name one of "
                       + ", ".join(each.describe() for each in ports))
    port = Port(found[0].device, number)
    if not port.path.exists():
        raise VcxError(f"{port.device.name} has no port {number}")
    return port
