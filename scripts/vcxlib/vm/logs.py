# SPDX-License-Identifier: GPL-2.0-or-later
"""Copy a guest's console and QEMU's messages into log files.

A guest can make both as long as it likes, and may be able to replace the
files.  So they pass through the launcher, which limits them and scans them for
trouble on the way.
"""

import collections
import contextlib
import fcntl
import itertools
import os
import re
import select
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Self

from ..common.channel import write_all
from ..common.errors import VcxError, printable
from . import hostfiles
from .machine import Machine, node_file

# Formatted as a kernel warning, so that a search for warnings finds it.
CUT_MARK = b"\n<4>vcx: the rest of this log was dropped\n"
LONGEST_LINE = 1024
LONGEST_BOOT = 1 << 20
LINES_KEPT = 20
HAZARDS_KEPT = 10000
RECENT_KEPT = 1000
PIPE_SIZE = 256 << 10
# A serial port writes byte by byte; waking for each would slow the guest.
TRICKLE = 4096
TRICKLE_PAUSE = 0.02

PREFIX = rb"<\d+>(?:\[[^]]*\])* *"
SPLAT = re.compile(
    PREFIX + rb"((?:WARNING: |BUG: |kernel BUG at|Oops|UBSAN: |Kernel panic"
    rb"|general protection fault|watchdog: BUG: ).*)")
OUT_OF_MEMORY = re.compile(
    PREFIX + rb"Out of memory: Killed process \d+ \((.*?)\) ")
# The kernel's last message before a panic, reboot or power-off.
FAREWELL = re.compile(PREFIX + rb"((?:reboot: (?:Restarting|Power|System)"
                      rb"|sysrq: (?:Resetting|Power)|Kernel panic).*)")
HAZARD = re.compile(rb"vcx: hazard ([a-z-]+): (.*)")


def text_of(line: bytes) -> str:
    return printable(line.rstrip().decode(errors="replace"))


class Recent:
    """The latest lines of one kind, for guests that run many commands."""

    def __init__(self) -> None:
        self.count = 0
        self._lines = collections.deque[tuple[int, bytes]](maxlen=RECENT_KEPT)

    def add(self, line: bytes) -> None:
        self._lines.append((self.count, line))
        self.count += 1

    def since(self, count: int) -> list[str]:
        return [text_of(line) for number, line in self._lines.copy()
                if number >= count]


class Log:
    """Takes what is written to `writer`, and saves it if given a path."""

    limit = 64 << 20

    def __init__(self, path: Path | None = None,
                 exposed: Sequence[Path] = ()) -> None:
        self.path = path
        self._forget()
        self._file = hostfiles.create(path or Path(os.devnull), exposed)
        self._open = True
        self._reading = threading.Lock()
        self._reader, self.writer = os.pipe()
        os.set_blocking(self._reader, False)
        with contextlib.suppress(PermissionError):
            fcntl.fcntl(self._reader, fcntl.F_SETPIPE_SZ, PIPE_SIZE)
        threading.Thread(target=self._follow, daemon=True).start()

    def _forget(self) -> None:
        self.size = 0
        self.lines = 0
        self.first_lines: list[str] = []
        self.failure: VcxError | None = None
        self._line = b""

    def restart(self) -> None:
        """Drop what has been logged.  A pipe has passed it on already."""
        self.catch_up()
        with self._reading:
            self._forget()
            with contextlib.suppress(OSError):
                os.ftruncate(self._file, os.lseek(self._file, 0, os.SEEK_SET))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.catch_up()
        with self._reading:
            self._open = False
            if self._line:
                self._take_line(self._line)
            os.close(self.writer)
            os.close(self._file)

    @property
    def cut(self) -> bool:
        return self.size > self.limit

    def catch_up(self) -> int:
        """Deal with all that has been written so far; return how much."""
        with self._reading:
            try:
                data = os.read(self._reader, PIPE_SIZE) if self._open else b""
            except BlockingIOError:
                return 0
            self._take(data)
            return len(data)

    def _take(self, data: bytes) -> None:
        self._save(data)
        *lines, rest = (self._line + data).split(b"\n")
        for line in lines:
            self._take_line(line[:LONGEST_LINE])
        self._line = rest[:LONGEST_LINE]

    def _follow(self) -> None:
        readable = select.poll()
        readable.register(self._reader, select.POLLIN)
        while readable.poll() and self._open:
            if self.catch_up() < TRICKLE:
                time.sleep(TRICKLE_PAUSE)
        os.close(self._reader)

    def _save(self, data: bytes) -> None:
        room = self.limit - self.size
        self.size += len(data)
        if room < 0 or self.failure:
            return
        try:
            write_all(self._file, data[:room] + CUT_MARK if self.cut else data)
        except OSError as error:
            self.failure = hostfiles.cannot_write(str(self.path), error)

    def _take_line(self, line: bytes) -> None:
        self.lines += 1
        if self.lines <= LINES_KEPT:
            self.first_lines.append(text_of(line))


class Console(Log):
    path: Path

    def _forget(self) -> None:
        self.splat: str | None = None
        # The first process that the kernel killed for lack of memory.
        self.starved: str | None = None
        self.splats, self.victims = Recent(), Recent()
        self.farewell: str | None = None
        # The start of the log, which is stored with a saved guest.
        self._beginning = b""
        super()._forget()

    def so_far(self) -> bytes | None:
        """Return the whole log, unless it is longer than a boot's."""
        self.catch_up()
        return self._beginning if self.size <= LONGEST_BOOT else None

    def replay(self, data: bytes) -> None:
        """Log and scan the console output of the saved boot."""
        with self._reading:
            self._take(data)

    def _take(self, data: bytes) -> None:
        if self.size < LONGEST_BOOT:
            self._beginning += data
        super()._take(data)

    def _take_line(self, line: bytes) -> None:
        if match := SPLAT.match(line):
            self.splat = self.splat or text_of(match[1])
            self.splats.add(match[1])
        if match := OUT_OF_MEMORY.match(line):
            self.starved = self.starved or text_of(match[1])
            self.victims.add(match[1])
        if match := FAREWELL.match(line):
            self.farewell = text_of(match[1])


class QemuLog(Log):
    """Hazards are kept apart from its other lines."""

    def _forget(self) -> None:
        # Each one's ID and explanation.
        self.hazards: list[tuple[str, str]] = []
        self.hazard_count = 0
        self.remarks = Recent()
        super()._forget()

    def _take_line(self, line: bytes) -> None:
        if not (match := HAZARD.match(line)):
            super()._take_line(line)
            self.remarks.add(line)
            return
        self.hazard_count += 1
        if self.hazard_count <= HAZARDS_KEPT:
            self.hazards.append((text_of(match[1]), text_of(match[2])))


class Logs:
    """Each node's console and QEMU's log."""

    def __init__(self) -> None:
        self.consoles: list[Console] = []
        self.qemus: list[QemuLog] = []

    def __iter__(self) -> Iterator[Log]:
        return itertools.chain(self.consoles, self.qemus)

    @contextlib.contextmanager
    def open(self, machines: Sequence[Machine], console: Path,
             qemu_log: Path) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            for machine in machines:
                self.consoles.append(stack.enter_context(Console(
                    node_file(console, machine.node), machine.exposed)))
                self.qemus.append(stack.enter_context(QemuLog(
                    node_file(qemu_log, machine.node), machine.exposed)))
            yield

    def catch_up(self) -> None:
        for log in self:
            log.catch_up()
