# SPDX-License-Identifier: GPL-2.0-or-later
"""Bring InfiniBand ports up, in the steps that vm/subnets.py describes."""

import contextlib
import threading
from pathlib import Path

from ..common.errors import VcxError
from . import rdma
from .interface import INTERFACES, Interface
from .opensm import OpenSm

# What OpenSM's broadcast group carries, less IPoIB's header.
MOST_DATAGRAM_MTU = 2044


class Ipoib(Interface):
    def _choose_connected_mode(self, index: int) -> None:
        mode = self._folder(index) / "mode"
        if not mode.exists():
            raise VcxError(f"an MTU above {MOST_DATAGRAM_MTU} needs a kernel "
                           "with CONFIG_INFINIBAND_IPOIB_CM")
        mode.write_text("connected\n")

    def _configure(self, index: int) -> None:
        if (self._mtu or 0) > MOST_DATAGRAM_MTU:
            self._choose_connected_mode(index)
        super()._configure(index)


class Port:
    """An adapter's port, whose RDMA device a reset or a reload replaces."""

    def __init__(self, device: str, host: str, interface: Interface,
                 opensm: OpenSm | None) -> None:
        self._function = (rdma.DEVICES / device / "device").resolve()
        self._host, self._interface = host, interface
        self._lock = threading.Lock()
        # That of the device in sysfs, which is new after each probe.
        self._inode: int | None = None
        self.opensm = opensm

    def _device(self) -> Path | None:
        return next(self._function.glob("infiniband/*"), None)

    def read(self, name: str) -> str:
        if not (device := self._device()):
            raise VcxError("an adapter has no RDMA device")
        return (device / "ports/1" / name).read_text().strip()

    @property
    def guid(self) -> str:
        return "0x" + self.read("gids/0").replace(":", "")[16:]

    def renew(self) -> None:
        """Do for a new device what rdma-ndd and OpenSM's service would."""
        with self._lock:
            if not (device := self._device()):
                # It would spin on its dead descriptor.
                if self.opensm:
                    self.opensm.stop()
                return
            if (inode := device.stat().st_ino) == self._inode:
                return
            (device / "node_desc").write_text(f"{self._host} {device.name}")
            if self.opensm:
                self.opensm.start(self.guid)
            self._inode = inode

    def await_link(self) -> None:
        rdma.wait_for("the InfiniBand link",
                      lambda: "DOWN" not in self.read("state") or None)

    def await_sweep(self) -> None:
        with self._lock:
            if self.opensm and self.opensm.is_new:
                self.await_link()
                self.opensm.await_sweep()

    def configure(self, *, only_if_new: bool = False) -> str | None:
        """Return the name of its interface, or None while there is none."""
        try:
            # The device may go at any moment, which is another event.
            with contextlib.suppress(FileNotFoundError):
                self.renew()
                self.await_sweep()
        finally:
            # No event would come if the subnet formed later.
            name = self._interface.configure(only_if_new=only_if_new)
        return name


ports: list[Port] = []


def load_core() -> None:
    rdma.run("modprobe", "mlx5_core")


def load_ipoib(count: int) -> list[str]:
    try:
        rdma.run("modprobe", "ib_ipoib")
    except VcxError as error:
        raise VcxError("--link ib needs a kernel with "
                       f"CONFIG_INFINIBAND_IPOIB; {error}") from None
    return rdma.by_slot("mlx5_core/*/net/*", count,
                        "an adapter has no IPoIB interface")


def bring_up(driver: str, mkey_cache: str, addresses: list[str],
             mtu: int | None, host: str,
             lids: list[dict[str, int] | None]) -> dict[str, str]:
    """Do what needs no subnet, and return the VCX_* variables so far.

    A port that is to run OpenSM has in "lids" the LID for each known GUID.
    """
    load_core()
    rdma.load_ipv6()
    rdma.load_rdma(driver, mkey_cache)
    devices = [rdma.device_of(driver, number, "")
               for number in range(len(addresses))]
    netdevs = load_ipoib(len(addresses))
    for number in range(len(ports), len(addresses)):
        interface = Ipoib(netdevs[number], addresses[number], mtu, None,
                          has_siblings=len(addresses) > 1)
        known = lids[number]
        ports.append(Port(devices[number], host, interface,
                          None if known is None else OpenSm(number, known)))
    for port in ports:
        port.renew()
    if mkey_cache == "warm":
        rdma.settle_cache()
    for opensm in filter(None, (port.opensm for port in ports)):
        opensm.await_start()
    return rdma.numbered([
        {"VCX_DEV": device, "VCX_GID": "0", "VCX_GUID": port.guid,
         "VCX_ADDR": address.partition("/")[0]}
        for device, port, address in zip(devices, ports, addresses)])


def await_links() -> None:
    for port in ports:
        port.await_link()


def await_sweeps() -> None:
    for port in ports:
        port.await_sweep()


def await_carrier(port: Port, netdev: str) -> dict[str, str]:
    """It comes once the port is active and in the broadcast group."""
    carrier = INTERFACES / netdev / "carrier"
    rdma.wait_for(f"{netdev} to join its subnet",
                  lambda: carrier.read_text() == "1\n" or None)
    return {"VCX_LID": str(int(port.read("lid"), 16))}


def join(is_managed: bool) -> dict[str, str]:
    """Start IPoIB, and return the remaining variables."""
    if not rdma.manager.interfaces:
        rdma.manager.start(ports)
    netdevs = rdma.manager.configure()
    return rdma.numbered([
        {"VCX_NETDEV": netdev,
         **(await_carrier(port, netdev) if is_managed else {})}
        for port, netdev in zip(ports, netdevs)])
