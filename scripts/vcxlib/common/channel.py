# SPDX-License-Identifier: GPL-2.0-or-later
"""Messages between the launcher and its agent in the guest.

They travel over one virtio serial port.  Either side may be reading what
an untrusted party wrote.
"""

import enum
import json
import os
import select
import struct
import threading
from typing import Any, NamedTuple

PORT_NAME = "vcx.agent"
CHUNK = 64 * 1024
# The agent announces itself by answering this call, which is never sent.
GREETING = 0
HEADER = struct.Struct("<BII")
# The agent stays within these limits, and the launcher enforces them.
LONGEST_REQUEST = 4096
RELAYS_AT_ONCE = 64
# In a guest that stays up: how many pieces of a command's output may be on
# their way.  A reader that stalls then holds up no other command.
OUTPUT_WINDOW = 16
# Tells `vcx barrier` which `vcx exec` it belongs to.
EXEC_VARIABLE = "VCX_EXEC"


class Kind(enum.IntEnum):
    # Either way: a call, and its answer under the same number.
    CALL = 1
    ANSWER = 2
    # To the guest, for the process of that number.
    STDIN = 3
    # To the host, from the process of that number.
    STDIN_TAKEN = 4
    STDOUT = 5
    STDERR = 6
    EXIT = 7
    # To a guest that stays up, for each STDOUT and STDERR.
    OUTPUT_TAKEN = 8


class Message(NamedTuple):
    kind: Kind
    number: int
    data: bytes


def encode(value: Any) -> bytes:
    return json.dumps(value).encode()


def write_all(fd: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        try:
            rest = rest[os.write(fd, rest):]
        except BlockingIOError:
            select.select([], [fd], [])


class Channel:
    """One end.  Any thread may send; one receives."""

    def __init__(self, fd: int, longest: int) -> None:
        self._longest = longest
        # Our own descriptor, which stays valid while any thread uses it.
        self._port = open(os.dup(fd), "rb", buffering=CHUNK)
        self._sending = threading.Lock()

    def send(self, kind: Kind, number: int, data: bytes = b"") -> None:
        with self._sending:
            write_all(self._port.fileno(),
                      HEADER.pack(kind, number, len(data)) + data)

    def receive(self) -> Message:
        """Raise EOFError at the end, and ValueError on nonsense."""
        kind, number, length = HEADER.unpack(self._read(HEADER.size))
        if length > self._longest:
            raise ValueError(f"a message of {length} bytes")
        if kind not in set(Kind):
            raise ValueError(f"a message of kind {kind}")
        return Message(Kind(kind), number, self._read(length))

    def close(self) -> None:
        self._port.close()

    def _read(self, length: int) -> bytes:
        data = self._port.read(length)
        if len(data) < length:
            raise EOFError
        return data
