# SPDX-License-Identifier: GPL-2.0-or-later
"""The running guests of this user, each a QMP socket named after it."""

import contextlib
import os
import re
import socket
import stat
from collections.abc import Iterator
from pathlib import Path

from ..build.util import locked
from ..common.errors import VcxError, unknown

SOCKET_NAME = re.compile(r"([\w.-]+)\.(\d+)\.qmp", re.ASCII)
# A socket's path has 107 bytes, and we need up to 52 of them.
LONGEST_RUNTIME_FOLDER = 55


def folder() -> Path:
    """Return a private directory with a path short enough for sockets."""
    path = Path(f"/tmp/vcx-{os.getuid()}")
    if runtime := os.environ.get("XDG_RUNTIME_DIR"):
        if len(os.fsencode(runtime)) <= LONGEST_RUNTIME_FOLDER \
                and os.access(runtime, os.W_OK):
            path = Path(runtime, "vcx")
    path.mkdir(mode=0o700, exist_ok=True)
    status = path.lstat()
    if status.st_uid != os.getuid() or status.st_mode != stat.S_IFDIR | 0o700:
        raise VcxError(f"{path} must be a directory that only you can enter")
    return path


def names_locked() -> contextlib.AbstractContextManager[None]:
    """Hold this lock to take, look up or release a name."""
    return locked(folder() / "names")


def socket_path(name: str, node: int) -> Path:
    return folder() / f"{name}.{node}.qmp"


def connect(path: Path) -> socket.socket:
    connection = socket.socket(socket.AF_UNIX)
    try:
        # By descriptor, since the path may be too long for an address.
        fd = os.open(path, os.O_PATH)
        try:
            connection.connect(f"/proc/self/fd/{fd}")
        finally:
            os.close(fd)
    except OSError as error:
        connection.close()
        raise VcxError(f"cannot reach {path}: {error.strerror or error}"
                       ) from None
    return connection


def running() -> dict[str, list[int]]:
    """Return each name's nodes, and forget guests that were killed."""
    guests: dict[str, list[int]] = {}
    for path in sorted(folder().glob("*.qmp")):
        # A guest that shares /tmp can leave anything here.
        match = SOCKET_NAME.fullmatch(path.name)
        if not match or path.is_symlink() or not path.is_socket():
            continue
        with socket.socket(socket.AF_UNIX) as probe:
            probe.setblocking(False)
            try:
                probe.connect(str(path))
            except (ConnectionRefusedError, FileNotFoundError):
                path.unlink(missing_ok=True)
                continue
            except BlockingIOError:
                pass
        guests.setdefault(match[1], []).append(int(match[2]))
    return {name: sorted(nodes) for name, nodes in guests.items()}


@contextlib.contextmanager
def listening(path: Path) -> Iterator[socket.socket]:
    path.unlink(missing_ok=True)
    with socket.create_server(str(path), family=socket.AF_UNIX) as listener:
        try:
            yield listener
        finally:
            path.unlink(missing_ok=True)


@contextlib.contextmanager
def claim(name: str, node: int, first_client: socket.socket | None = None
          ) -> Iterator[socket.socket]:
    """Yield the listening socket under which others find this guest.

    QEMU serves one client at a time, so they wait until the first has gone.
    """
    with contextlib.ExitStack() as stack:
        with names_locked():
            if node in running().get(name, []):
                raise VcxError(f"a guest named '{name}' is running already")
            listener = stack.enter_context(listening(socket_path(name, node)))
            if first_client:
                first_client.connect(str(socket_path(name, node)))
        yield listener


def find(name: str | None, node: int | None) -> Path:
    """Return the socket of the one guest that fits."""
    with names_locked():
        guests = running()
    if not guests:
        raise VcxError("no guest is running")
    if name is None:
        if len(guests) > 1:
            raise VcxError("several guests are running; choose with --name "
                           "from " + ", ".join(guests))
        name, = guests
    if name not in guests:
        raise unknown("guest", name, guests)
    if node is None:
        if len(guests[name]) > 1:
            raise VcxError(f"'{name}' has several nodes; choose with --node "
                           "from " + ", ".join(map(str, guests[name])))
        node, = guests[name]
    if node not in guests[name]:
        raise unknown("node", str(node), map(str, guests[name]))
    return socket_path(name, node)
