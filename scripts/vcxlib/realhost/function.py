# SPDX-License-Identifier: GPL-2.0-or-later
"""A PCI function of a ConnectX card, as sysfs shows it."""

import re
from pathlib import Path
from typing import NamedTuple

from ..common.errors import VcxError, note
from . import CORE, tools

PCI = Path("/sys/bus/pci")
AUXILIARY_DRIVERS = Path("/sys/bus/auxiliary/drivers")


def full_address(text: str) -> str | None:
    """Spell an address as sysfs does; lspci leaves out a domain of 0."""
    match = re.fullmatch(r"(?:([\da-f]+):)?([\da-f]+):([\da-f]+)\.([\da-f]+)",
                         text, re.IGNORECASE | re.ASCII)
    return match and "{:04x}:{:02x}:{:02x}.{:x}".format(
        *(int(part, 16) for part in match.groups("0")))


def driver_of(device: Path) -> str | None:
    link = device / "driver"
    return link.readlink().name if link.is_symlink() else None


class Function(NamedTuple):
    address: str

    def __str__(self) -> str:
        return self.address

    @property
    def path(self) -> Path:
        return PCI / "devices" / self.address

    @property
    def auxiliary(self) -> Path | None:
        """The device that an RDMA driver binds."""
        return next(self.path.glob(f"{CORE}.rdma.*"), None)

    @property
    def driver(self) -> str | None:
        """The module that drives the RDMA side."""
        name = (device := self.auxiliary) and driver_of(device)
        return name.partition(".")[0] if name else None

    @property
    def rdma_devices(self) -> list[Path]:
        return sorted(self.path.glob("infiniband/*"))

    @property
    def netdevs(self) -> list[Path]:
        return sorted(self.path.glob("net/*"))

    @property
    def names(self) -> list[str]:
        """Every name that the kernel's messages use for it."""
        paths = [self.path, self.auxiliary, *self.netdevs, *self.rdma_devices]
        return [path.name for path in paths if path]

    @property
    def bonds(self) -> set[str]:
        return {path.parent.resolve().name
                for path in self.path.glob("net/*/master/bonding")}

    def describe(self) -> str:
        names = [each.name for each in (*self.netdevs, *self.rdma_devices)]
        return f"{self} ({', '.join(names)})" if names else self.address

    def require_auxiliary(self) -> Path:
        if device := self.auxiliary:
            return device
        raise VcxError(
            f"{self} has no RDMA device to bind: it is being reset, devlink's "
            "enable_rdma is off, or it is in switchdev or multiport mode")

    def attach(self, module: str) -> None:
        self._tell(module, "bind")

    def detach(self) -> None:
        if module := self.driver:
            self._tell(module, "unbind")

    def _tell(self, module: str, request: str) -> None:
        name = self.require_auxiliary().name
        try:
            tools.write(AUXILIARY_DRIVERS / f"{module}.rdma" / request, name)
        except OSError as error:
            raise VcxError(f"{module} did not {request} {self}: "
                           f"{error.strerror}") from None


def all_functions() -> list[Function]:
    return sorted(Function(path.name)
                  for path in (PCI / "drivers" / CORE).glob("*:*"))


def choices(functions: list[Function]) -> str:
    return "choose from " + ", ".join(each.describe() for each in functions)


def owner_of_lag(function: Function, functions: list[Function]) -> Function:
    """In a LAG, the first port's function has the RDMA device of both."""
    for other in functions:
        if (not function.auxiliary and other.auxiliary
                and other.bonds & function.bonds
                and other.address[:-1] == function.address[:-1]):
            note(f"{function} is in a LAG, whose RDMA device is on {other}")
            return other
    return function


def find(text: str) -> Function:
    address, functions = full_address(text), all_functions()
    if not address:
        problem = f"'{text}' is not a PCI address like 0000:01:00.0"
    elif Function(address) in functions:
        return owner_of_lag(Function(address), functions)
    elif Function(address).path.exists():
        problem = f"{address} is not driven by {CORE}"
    else:
        problem = f"there is no PCI function {address}"
    raise VcxError(f"{problem}; " + (choices(functions) if functions
                                     else f"{CORE} drives nothing here"))
