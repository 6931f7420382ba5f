# SPDX-License-Identifier: GPL-2.0-or-later
"""The files by which exec, ps and down find the guests of `vcx up`.

NAME.up has lines of JSON, each of which adds to the earlier ones.  The keeper
holds a lock on it, which tells others that it is alive and what its PID is.
NAME.exec is the keeper's socket, and NAME.notes its standard error.
"""

import contextlib
import dataclasses
import fcntl
import json
import os
import re
import socket
import struct
from pathlib import Path

from ..build.paths import LOGS
from ..common.channel import encode, write_all
from ..common.errors import VcxError, printable, unknown
from . import registry
from .machine import MOST_NODES, node_file
from .session import remove

FLOCK = struct.Struct("hhqqi4x")
LONGEST_FILE = 1 << 20
STEM = re.compile(r"\d{8}-\d{6}-\d+")
NAME = re.compile(r"\w[\w.-]*", re.ASCII)
# A guest that shares /tmp can leave a link or a pipe here.
WARILY = os.O_NOFOLLOW | os.O_NONBLOCK
CREATE = os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_APPEND


@dataclasses.dataclass
class Record:
    name: str
    # The keeper's PID while it lives; 0 if it is in another PID namespace.
    pid: int | None = None
    nodes: int = 0
    started: int = 0
    folder: str = ""
    # The common prefix of the paths of its logs.
    stem: str = ""
    ready: bool = False
    # Why the guests ended, if their keeper was able to record it.
    ending: str = ""

    @property
    def state(self) -> str:
        if self.pid is None:
            return "dead"
        return "up" if self.ready else "starting"

    @property
    def fate(self) -> str:
        return self.ending or f"the launcher of '{self.name}' has died"


def path_of(name: str, kind: str) -> Path:
    return registry.folder() / f"{name}.{kind}"


def holder(fd: int) -> int | None:
    wish = FLOCK.pack(fcntl.F_WRLCK, os.SEEK_SET, 0, 0, 0)
    kind, *_, pid = FLOCK.unpack(fcntl.fcntl(fd, fcntl.F_GETLK, wish))
    return None if kind == fcntl.F_UNLCK else int(pid)


def read(name: str) -> Record | None:
    """The keeper must not call this: closing the file drops its lock."""
    try:
        fd = os.open(path_of(name, "up"), os.O_RDONLY | WARILY)
    except OSError:
        return None
    record = Record(name)
    with contextlib.suppress(OSError, ValueError, AttributeError,
                             RecursionError):
        record.pid = holder(fd)
        for line in os.read(fd, LONGEST_FILE).splitlines():
            for key, value in json.loads(line).items():
                if key not in ("name", "pid") \
                        and type(value) is type(vars(record).get(key)):
                    setattr(record, key, value)
    os.close(fd)
    return record


def read_all() -> list[Record]:
    with registry.names_locked():
        return [record for path in sorted(registry.folder().glob("*.up"))
                if NAME.fullmatch(path.stem) and (record := read(path.stem))]


def choose(name: str | None) -> Record | None:
    """Return the named or only record, or None if there are none."""
    records = {record.name: record for record in read_all()}
    if name is None:
        names = [each.name for each in records.values()
                 if each.state != "dead"] or list(records)
        if len(names) > 1:
            raise VcxError("there are several guests; choose with --name "
                           "from " + ", ".join(names))
        return records[names[0]] if names else None
    with registry.names_locked():
        if name not in records and name in registry.running():
            raise VcxError(f"'{name}' was not started by 'vcx up', and ends "
                           "with its own command")
    if records and name not in records:
        raise unknown("guest", name, records)
    return records.get(name)


def notes(name: str) -> list[str]:
    """Return the keeper's standard error since it detached."""
    with contextlib.suppress(OSError), open(
            os.open(path_of(name, "notes"), os.O_RDONLY | WARILY), "rb",
            buffering=0) as file:
        text = (file.read(LONGEST_FILE) or b"").decode(errors="replace")
        return [printable(line.removeprefix("vcx: "))
                for line in text.splitlines()]
    return []


def erase(name: str) -> None:
    # The record goes last, since it is what leads to the others.
    for kind in "exec", "notes", "up":
        remove(path_of(name, kind))


def clear(record: Record) -> None:
    """Remove what a keeper has left.  The names must be locked."""
    nodes = range(min(record.nodes, MOST_NODES))
    if record.name not in registry.running():
        for node in nodes:
            for suffix in ".fs", ".gdb":
                remove(registry.socket_path(record.name,
                                            node).with_suffix(suffix))
    # A keeper that has ended in order has kept only the logs that it names.
    if not record.ending and STEM.fullmatch(record.stem):
        for folder in LOGS, registry.folder():
            for node in nodes:
                for kind in "console", "qemu":
                    remove(node_file(folder / f"{record.stem}.{kind}", node))
    erase(record.name)


class Claim:
    """The keeper's hold on a name, which lasts until its process ends."""

    def __init__(self, name: str, **facts: object) -> None:
        self.name = name
        with registry.names_locked():
            old = read(name)
            if old and old.state != "dead" or name in registry.running():
                raise VcxError(f"a guest named '{name}' is running already")
            clear(old or Record(name))
            self._record = os.open(path_of(name, "up"), CREATE, 0o600)
            fcntl.lockf(self._record, fcntl.LOCK_EX)
            self.add(**facts)
            self.notes = os.open(path_of(name, "notes"), CREATE, 0o600)
            self.listener = socket.create_server(str(path_of(name, "exec")),
                                                 family=socket.AF_UNIX)

    def add(self, **facts: object) -> None:
        write_all(self._record, encode(facts) + b"\n")

    @property
    def is_lost(self) -> bool:
        """As when the last logout has emptied $XDG_RUNTIME_DIR."""
        return not os.fstat(self._record).st_nlink
