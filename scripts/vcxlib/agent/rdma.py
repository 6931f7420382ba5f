# SPDX-License-Identifier: GPL-2.0-or-later
"""Load an RDMA driver, wait until programs can use it, and keep it so."""

import ipaddress
import subprocess
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Protocol, TypeVar

from ..common.errors import VcxError, note
from .interface import Interface
from .netlink import Uevents

T = TypeVar("T")

DEVICES = Path("/sys/class/infiniband")
PCI_DRIVERS = Path("/sys/bus/pci/drivers")
DEADLINE = 120
POLL_INTERVAL = 0.05
# If the cache has not grown for this long, the device is refusing keys.
CACHE_STALL = 10
# After these events an interface or a device may be new, renamed or gone.
CHANGES = {b"ACTION=bind", b"ACTION=move", b"ACTION=unbind"}


def run(*command: str) -> None:
    done = subprocess.run(command, input="", text=True, check=False,
                          capture_output=True, errors="replace")
    if done.returncode:
        reason = done.stderr.strip().partition("\n")[0]
        raise VcxError(f"'{' '.join(command)}' failed in the guest: {reason}")


def wait_for(what: str, find: Callable[[], T | None]) -> T:
    deadline = time.monotonic() + DEADLINE
    while (found := find()) is None:
        if time.monotonic() > deadline:
            raise VcxError(f"the guest waited {DEADLINE} s for {what}")
        time.sleep(POLL_INTERVAL)
    return found


def by_slot(pattern: str, least: int, complaint: str) -> list[str]:
    """Return the names that PCI drivers have made, as they do in loading."""
    found = [path for path in sorted(PCI_DRIVERS.glob(pattern))
             if not (path.parents[1] / "physfn").exists()]
    if len(found) < least:
        raise VcxError(complaint)
    return [path.name for path in found]


def load_ethernet(driver: str) -> list[str]:
    if driver == "rxe":
        module, pattern = "virtio_net", "virtio-pci/*/virtio*/net/*"
    else:
        module, pattern = "mlx5_core", "mlx5_core/*/net/*"
    run("modprobe", module)
    return by_slot(pattern, 1, f"{module} made no network interface")


def load_ipv6() -> None:
    if not Path("/proc/sys/net/ipv6").exists():
        run("modprobe", "ipv6")


class Configurable(Protocol):
    def configure(self, *, only_if_new: bool = False) -> str | None:
        """Return the interface's name, or None while there is none."""


class Manager:
    """Repeats the boot's settings whenever the drivers start afresh."""

    def __init__(self) -> None:
        self.interfaces: Sequence[Configurable] = []

    def start(self, interfaces: Sequence[Configurable]) -> None:
        self.interfaces = interfaces
        threading.Thread(target=self._watch, args=[Uevents()],
                         daemon=True).start()

    def configure(self) -> list[str]:
        """Return the names of all interfaces."""
        names = [name for each in self.interfaces
                 if (name := each.configure())]
        if len(names) < len(self.interfaces):
            raise VcxError("an adapter has no network interface")
        return names

    def _watch(self, events: Uevents) -> None:
        while True:
            event = events.next()
            if event is None or CHANGES.intersection(event):
                for interface in self.interfaces:
                    self._renew(interface)

    def _renew(self, interface: Configurable) -> None:
        try:
            interface.configure(only_if_new=True)
        except (VcxError, OSError) as error:
            note(f"after a reset of the adapter: {error}")


manager = Manager()
cache_has_stalled = threading.Event()


def bring_up_ethernet(driver: str, addresses: list[str], mtu: int,
                      gateway: str | None) -> list[str]:
    """Take each adapter's ADDRESS/PREFIX, and return its interface."""
    netdevs = load_ethernet(driver)
    load_ipv6()
    if not manager.interfaces:
        manager.start([
            Interface(netdev, address, mtu, None if number else gateway,
                      has_siblings=len(addresses) > 1)
            for number, (netdev, address)
            in enumerate(zip(netdevs, addresses))])
    names = manager.configure()
    if len(names) < len(addresses):
        raise VcxError("an adapter has no network interface")
    return names


def load_rdma(driver: str, mkey_cache: str) -> None:
    run("modprobe", "-a", "ib_uverbs", "rdma_ucm", "ib_umad")
    if driver == "vcx":
        run("modprobe", "vcx_ib", "devices=all", f"mkey_cache={mkey_cache}")
    else:
        run("modprobe", "mlx5_ib" if driver == "mlx5" else "rdma_rxe")


def device_of(driver: str, number: int, netdev: str) -> str:
    if driver != "rxe":
        return by_slot("mlx5_core/*/infiniband/*", number + 1,
                       f"the {driver} driver made no device")[number]
    if not (DEVICES / (name := f"rxe{number}")).exists():
        run("rdma", "link", "add", name, "type", "rxe", "netdev", netdev)
    return name


def find_gid(port: Path, address: str) -> int | None:
    """Return the index of the address's RoCEv2 GID on an active port."""
    if "ACTIVE" not in (port / "state").read_text():
        return None
    wanted = ipaddress.IPv6Address(f"::ffff:{address}")
    for index in range(16):
        try:
            gid = (port / f"gids/{index}").read_text().strip()
            kind = (port / f"gid_attrs/types/{index}").read_text().strip()
        except OSError:
            continue
        if kind == "RoCE v2" and ipaddress.IPv6Address(gid) == wanted:
            return index
    return None


def settle_cache() -> None:
    """Wait until each entry of the mkey cache is at its high mark."""
    pending = [limit.parent for limit in
               Path("/sys/kernel/debug/mlx5").glob("*/mr_cache/*/limit")]
    previous, changed = None, time.monotonic()
    while pending:
        entry = pending[-1]
        keys = int((entry / "cur").read_text())
        if keys >= 2 * int((entry / "limit").read_text()):
            pending.pop()
            continue
        counts = [(entry / "cur").read_text() for entry in pending]
        if counts != previous:
            previous, changed = counts, time.monotonic()
        elif time.monotonic() - changed > CACHE_STALL:
            note("the mkey cache stopped short of its high mark")
            cache_has_stalled.set()
            return
        time.sleep(4 * POLL_INTERVAL)


def await_port(device: str, netdev: str, address: str) -> dict[str, str]:
    gid = wait_for(f"{device} to be active with a GID for {address}",
                   lambda: find_gid(DEVICES / device / "ports/1", address))
    return {"VCX_DEV": device, "VCX_NETDEV": netdev, "VCX_GID": str(gid),
            "VCX_ADDR": address}


def numbered(ports: Sequence[dict[str, str]]) -> dict[str, str]:
    """Each port's variables with its number, and the first's also without."""
    return ports[0] | {f"{name}_{number}": value
                       for number, port in enumerate(ports)
                       for name, value in port.items()}


def bring_up(driver: str, mkey_cache: str, addresses: list[str], mtu: int,
             gateway: str | None) -> dict[str, str]:
    """Do whatever is still missing, and return the VCX_* variables."""
    netdevs = bring_up_ethernet(driver, addresses, mtu, gateway)
    load_rdma(driver, mkey_cache)
    ports = [await_port(device_of(driver, number, netdev), netdev,
                        addresses[number].partition("/")[0])
             for number, netdev in enumerate(netdevs)]
    if mkey_cache == "warm":
        settle_cache()
    return numbered(ports)
