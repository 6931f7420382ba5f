# SPDX-License-Identifier: GPL-2.0-or-later
"""A client of QEMU's machine protocol."""

import collections
import contextlib
import json
import socket
import threading
from collections.abc import Callable
from typing import Any

from ..common.errors import VcxError

ANSWER_DEADLINE = 120
# A guest can cause any number of them.
EVENTS_KEPT = 1000


class QmpError(VcxError):
    """QEMU refused a command."""


class Qmp:
    """Any thread may execute commands.  The last events are in `events`."""

    def __init__(self, connection: socket.socket) -> None:
        connection.settimeout(ANSWER_DEADLINE)
        self._connection = connection
        self._lines = connection.makefile("rb")
        self._executing = threading.Lock()
        # Called after each command.
        self.catch_up: Callable[[], None] = lambda: None
        self.events: collections.deque[dict[str, Any]] = collections.deque(
            maxlen=EVENTS_KEPT)
        self.execute("qmp_capabilities")

    def execute(self, command: str, /, **arguments: Any) -> Any:
        request = json.dumps({"execute": command, "arguments": arguments})
        try:
            with self._executing:
                self._connection.sendall(request.encode() + b"\n")
                for line in self._lines:
                    message = json.loads(line)
                    if "return" in message:
                        return message["return"]
                    if "error" in message:
                        raise QmpError(message["error"]["desc"])
                    if "event" in message:
                        self.events.append(message)
        except (OSError, ValueError) as error:
            raise VcxError(f"QEMU did not answer {command}: {error}") from None
        finally:
            self.catch_up()
        raise VcxError(f"QEMU exited without answering {command}")

    def close(self) -> None:
        # Or closing would wait for a thread that is waiting for QEMU.
        with contextlib.suppress(OSError):
            self._connection.shutdown(socket.SHUT_RDWR)
        self._lines.close()
        self._connection.close()
