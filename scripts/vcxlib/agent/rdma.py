# SPDX-License-Identifier: GPL-2.0-or-later
"""Load an RDMA driver, wait until programs can use it, and keep it so."""

import ipaddress
import subprocess
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from ..common.errors import VcxError, note
from .interface import Interface
from .netlink import Uevents

T = TypeVar("T")

DEADLINE = 120
POLL_INTERVAL = 0.05
# A cache that has not grown for this long is being refused its keys.
CACHE_STALL = 10
# After either, an interface may be there that was not, or under a new name.
PROBED, RENAMED = b"ACTION=bind", b"ACTION=move"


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


def only(pattern: str, complaint: str) -> Path:
    """Return the first match in sysfs.  Drivers probe as they load."""
    found = sorted(Path("/sys").glob(pattern))
    if not found:
        raise VcxError(complaint)
    return found[0]


def load_ethernet(driver: str) -> str:
    if driver == "rxe":
        module, pattern = "virtio_net", "bus/virtio/drivers/virtio_net/*/net/*"
    else:
        module, pattern = "mlx5_core", "bus/pci/drivers/mlx5_core/*/net/*"
    run("modprobe", module)
    return only(pattern, f"{module} made no network interface").name


class Manager:
    """Repeats the boot's settings whenever the drivers start afresh."""

    def __init__(self) -> None:
        self.interface: Interface | None = None

    def start(self, interface: Interface) -> Interface:
        self.interface = interface
        threading.Thread(target=self._watch, args=[interface, Uevents()],
                         daemon=True).start()
        return interface

    def _watch(self, interface: Interface, events: Uevents) -> None:
        while True:
            event = events.next()
            try:
                if event is None or PROBED in event or RENAMED in event:
                    interface.configure(only_if_new=True)
            except (VcxError, OSError) as error:
                note(f"after a reset of the adapter: {error}")


manager = Manager()
cache_has_stalled = threading.Event()


def bring_up_ethernet(driver: str, address: str, mtu: int,
                      gateway: str | None) -> str:
    netdev = load_ethernet(driver)
    if not Path("/proc/sys/net/ipv6").exists():
        run("modprobe", "ipv6")
    interface = manager.interface or manager.start(
        Interface(netdev, address, mtu, gateway))
    if not (name := interface.configure()):
        raise VcxError("the adapter has no network interface")
    return name


def load_rdma(driver: str, netdev: str, mkey_cache: str) -> Path:
    run("modprobe", "-a", "ib_uverbs", "rdma_ucm", "ib_umad")
    if driver == "vcx":
        run("modprobe", "vcx_ib", "devices=all", f"mkey_cache={mkey_cache}")
    elif driver == "mlx5":
        run("modprobe", "mlx5_ib")
    elif not Path("/sys/class/infiniband/rxe0").exists():
        run("modprobe", "rdma_rxe")
        run("rdma", "link", "add", "rxe0", "type", "rxe", "netdev", netdev)
    return only("class/infiniband/*", f"the {driver} driver made no device")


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
        if keys == 2 * int((entry / "limit").read_text()):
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


def bring_up(driver: str, mkey_cache: str, address: str, mtu: int,
             gateway: str | None) -> dict[str, str]:
    """Do whatever is still missing, and return the VCX_* variables."""
    netdev = bring_up_ethernet(driver, address, mtu, gateway)
    device = load_rdma(driver, netdev, mkey_cache)
    gid = wait_for(f"{device.name} to be active with a GID for {address}",
                   lambda: find_gid(device / "ports/1", address))
    if mkey_cache == "warm":
        settle_cache()
    return {"VCX_DEV": device.name, "VCX_NETDEV": netdev,
            "VCX_GID": str(gid), "VCX_ADDR": address}
