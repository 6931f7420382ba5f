# SPDX-License-Identifier: GPL-2.0-or-later
"""Save a guest once RDMA works, and start later runs from there.

The guest's RAM is a file of ours, which we fill and copy ourselves.  QEMU
migrates only the devices.  virtiofsd has to share that file, so it cannot be
a private mapping of the saved one.
"""

import contextlib
import errno
import os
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
# Or the other nodes would get frames that no boot sends.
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
    """Afterwards, a migration of the user's own finds QEMU as usual."""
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


def migrate(qmp: Qmp, command: str, stream: BinaryIO) -> None:
    qmp.execute(command, uri=f"file:/proc/self/fd/{stream.fileno()}")
    deadline = time.monotonic() + ANSWER_DEADLINE
    while (status := qmp.execute("query-migrate").get("status")) not in (
            "completed", "failed") and time.monotonic() < deadline:
        time.sleep(POLL_INTERVAL)
    # QEMU tidies up a moment after it has said so.
    while qmp.execute("query-status")["status"] in (
            "finish-migrate", "inmigrate") and time.monotonic() < deadline:
        time.sleep(POLL_INTERVAL)
    if status != "completed":
        raise QmpError(f"{command} has not completed")


class Start:
    """How one guest starts: from a saved one, or by a boot that is saved.

    Its QEMU is to get `ram` and `stream`.
    """

    def __init__(self, machine: Machine, file_system: str,
                 rejected: Container[Path]) -> None:
        self._place = shelf.place_of(machine, file_system)
        self._saved = (None if self._place in rejected
                       else shelf.take(self._place))
        self._using_files = threading.Lock()
        self.ram, self.stream = memory_file("ram"), memory_file("devices")
        self.ram.truncate(machine.memory_bytes)

    @property
    def resumes(self) -> bool:
        return self._saved is not None

    def close(self) -> None:
        """Once QEMU has gone, the thread in reach_ready() soon gives up."""
        with self._using_files:
            for file in filter(None, [self._saved, self.ram, self.stream]):
                file.close()

    def reach_ready(self, guest: Vm, qemu_log: QemuLog) -> None:
        with self._using_files:
            if self._saved:
                self._resume(guest, self._saved)
            else:
                self._boot(guest, qemu_log)

    def _boot(self, guest: Vm, qemu_log: QemuLog) -> None:
        # What QEMU says as it starts, it says to a resumed guest too.
        said = qemu_log.size
        guest.boot()
        is_sound = guest.prepare_for_saving()
        # A mishap is for this run to report, not for every later one.
        if (is_sound and not guest.console.splat and qemu_log.size == said
                # A build may have replaced a file since QEMU has read it.
                and self._place == shelf.place_of(guest.machine,
                                                  guest.file_system)
                and not self._place.exists()):
            with contextlib.suppress(OSError, QmpError):
                self._save(guest)
        guest.wake()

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

    def _save(self, guest: Vm) -> None:
        with shelf.putting(self._place, self.ram.fileno()) as file:
            if not file:
                return
            guest.qmp.execute("stop")
            try:
                with without_ram(guest.qmp, UNLIMITED):
                    migrate(guest.qmp, "migrate", self.stream)
                if (console := guest.console.so_far()) is None:
                    raise OSError(errno.EFBIG, "the console log is too long")
                saved = Snapshot(guest.found, console, self.stream.read())
                snapshot.write(file, saved, self.ram.fileno())
            finally:
                guest.qmp.execute("cont")
