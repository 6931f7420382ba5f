# SPDX-License-Identifier: GPL-2.0-or-later
"""Save a guest once RDMA works, and start later runs from there.

The guest's RAM is a file of ours, which we fill and copy ourselves.  QEMU
migrates only the devices.  virtiofsd has to share that file, so it cannot be
a private mapping of the saved one.
"""

import contextlib
import os
import socket
import threading
import time
from collections.abc import Container, Iterator
from pathlib import Path
from typing import BinaryIO

from ..common.errors import VcxError
from . import shelf, snapshot
from .guest import Vm
from .logs import QemuLog
from .machine import Machine
from .qmp import ANSWER_DEADLINE, Qmp, QmpError
from .snapshot import Damaged, Snapshot

POLL_INTERVAL = 0.002
ENDS = ("completed", "failed", "cancelled")
# Turn off QEMU's announcements, which a fresh boot would not send.
QUIET_ARRIVAL = {"announce-rounds": 0}
UNLIMITED = {"max-bandwidth": 1 << 40}


class Unusable(Exception):
    """The saved guest at this place is damaged, or does not run."""

    def __init__(self, place: Path) -> None:
        self.place = place


def memory_file(name: str) -> BinaryIO:
    return open(os.memfd_create(name), "r+b", buffering=0)


@contextlib.contextmanager
def without_ram(qmp: Qmp, parameters: dict[str, int]) -> Iterator[None]:
    """Restore QEMU's settings afterwards, for the user's own migrations."""
    def configure(ignore: bool, values: dict[str, int]) -> None:
        qmp.execute("migrate-set-capabilities", capabilities=[
            {"capability": "x-ignore-shared", "state": ignore}])
        qmp.execute("migrate-set-parameters", **values)

    usual = qmp.execute("query-migrate-parameters")
    configure(True, parameters)
    try:
        yield
    finally:
        configure(False, {name: usual[name] for name in parameters})


def await_migration(qmp: Qmp) -> str | None:
    """Return how it has ended, or None if it has not in time."""
    deadline = time.monotonic() + ANSWER_DEADLINE
    while time.monotonic() < deadline:
        status: str | None = qmp.execute("query-migrate").get("status")
        # QEMU tidies up a moment after it has said so.
        if status in ENDS and qmp.execute("query-status")["status"] not in (
                "finish-migrate", "inmigrate"):
            return status
        time.sleep(POLL_INTERVAL)
    return None


def migrate(qmp: Qmp, command: str, stream: BinaryIO) -> None:
    qmp.execute(command, uri=f"file:/proc/self/fd/{stream.fileno()}")
    if not (status := await_migration(qmp)):
        qmp.execute("migrate_cancel")
        await_migration(qmp)
    if status != "completed":
        raise QmpError(f"{command} has not completed")


class Start:
    """Start one guest: resume a saved one, or boot and save it.

    Pass `ram` and `stream` to its QEMU.  `doorkeeper` occupies the public
    monitor meanwhile, because a fault rule that someone added through it would
    be saved with the guest, or lost when it resumes.
    """

    def __init__(self, machine: Machine, file_system: str,
                 rejected: Container[Path]) -> None:
        self._place = shelf.place_of(machine, file_system)
        self._saved = (None if self._place in rejected
                       else shelf.take(self._place))
        self._using_files = threading.Lock()
        self.ram, self.stream = memory_file("ram"), memory_file("devices")
        self.doorkeeper = socket.socket(socket.AF_UNIX)
        self.ram.truncate(machine.memory_bytes)

    @property
    def resumes(self) -> bool:
        return self._saved is not None

    def close(self) -> None:
        """Once QEMU has gone, the thread in reach_ready() soon gives up."""
        with self._using_files:
            for file in filter(None, [self._saved, self.ram, self.stream]):
                file.close()
            self.doorkeeper.close()

    def reach_ready(self, guest: Vm, qemu_log: QemuLog) -> None:
        with self._using_files, self.doorkeeper:
            if self._saved:
                self._resume(guest, self._saved)
            else:
                self._boot(guest, qemu_log)

    def _boot(self, guest: Vm, qemu_log: QemuLog) -> None:
        def is_flawless() -> bool:
            """Never save a troubled boot: every later run would inherit it."""
            return not guest.console.splat and qemu_log.size == said

        # QEMU's start-up messages are repeated on resuming, so ignore them.
        said = qemu_log.size
        guest.boot()
        if guest.prepare_for_saving() and self._is_wanted(guest):
            guest.qmp.execute("stop")
            if is_flawless() and (console := guest.console.so_far()):
                with contextlib.suppress(OSError, QmpError):
                    self._save(guest, console)
            guest.qmp.execute("cont")
        guest.wake()

    def _is_wanted(self, guest: Vm) -> bool:
        # A build may have replaced a file since QEMU has read it.
        return (self._place == shelf.place_of(guest.machine, guest.file_system)
                and not os.path.exists(self._place))

    def _resume(self, guest: Vm, file: BinaryIO) -> None:
        try:
            with file:
                saved = snapshot.read(file, self.ram.fileno())
            self.stream.write(saved.devices)
            with without_ram(guest.qmp, QUIET_ARRIVAL):
                migrate(guest.qmp, "migrate-incoming", self.stream)
            guest.console.replay(saved.console)
            guest.found = saved.variables
            guest.qmp.execute("cont")
            guest.wake()
        except (Damaged, VcxError):
            raise Unusable(self._place) from None

    def _save(self, guest: Vm, console: bytes) -> None:
        with shelf.putting(self._place, self.ram.fileno()) as file:
            if file:
                with without_ram(guest.qmp, UNLIMITED):
                    migrate(guest.qmp, "migrate", self.stream)
                saved = Snapshot(guest.found, console, self.stream.read())
                snapshot.write(file, saved, self.ram.fileno())
