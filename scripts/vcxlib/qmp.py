# SPDX-License-Identifier: GPL-2.0-or-later
"""A client of QEMU's machine protocol."""

import json
import socket
import threading
from typing import Any

from .errors import VcxError

ANSWER_DEADLINE = 120


class QmpError(VcxError):
    """QEMU refused a command."""


class Qmp:
    """Any thread may execute commands.  Events collect in `events`."""

    def __init__(self, connection: socket.socket) -> None:
        connection.settimeout(ANSWER_DEADLINE)
        self._connection = connection
        self._lines = connection.makefile("rb")
        self._executing = threading.Lock()
        self.events: list[dict[str, Any]] = []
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
        raise VcxError(f"QEMU left without answering {command}")

    def close(self) -> None:
        self._lines.close()
        self._connection.close()
