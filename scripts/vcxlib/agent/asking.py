# SPDX-License-Identifier: GPL-2.0-or-later
"""Send a request to the launcher through the agent."""

import json
import socket
from typing import Any

from ..common.channel import encode
from ..common.errors import VcxError
from . import RELAY_SOCKET


def relay(command: str, /, **arguments: Any) -> Any:
    with socket.socket(socket.AF_UNIX) as agent:
        try:
            agent.connect(RELAY_SOCKET)
        except OSError:
            raise VcxError("this guest runs without the launcher") from None
        agent.sendall(encode({"method": command, "arguments": arguments})
                      + b"\n")
        answer = json.load(agent.makefile("rb"))
    if "error" in answer:
        raise VcxError(answer["error"])
    return answer["return"]
