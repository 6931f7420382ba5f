# SPDX-License-Identifier: GPL-2.0-or-later
"""The vcx command inside a guest, which asks the launcher."""

import json
import os
import socket
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..common import control
from ..common.channel import EXEC_VARIABLE, encode
from ..common.errors import VcxError
from ..common.parser import Parser, dispatch
from ..realhost import verbs as realhost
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


def main(argv: Sequence[str]) -> int:
    parser = Parser(prog="vcx", description="Inspect this guest's adapter.")
    verbs = parser.add_verbs()
    control.add_verbs(verbs, lambda leaf: None, lambda options: relay)
    realhost.add_verbs(verbs, Path("/usr/local/bin"))
    barrier = verbs.add_parser("barrier", help="wait for all nodes")
    barrier.add_argument("name", help="the same word on every node")
    barrier.set_defaults(
        handler=lambda options: relay("barrier", name=options.name,
                                      party=os.environ.get(EXEC_VARIABLE, "")))
    return dispatch(parser, argv)
