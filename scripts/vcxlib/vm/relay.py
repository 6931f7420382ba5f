# SPDX-License-Identifier: GPL-2.0-or-later
"""What a guest may ask of the host: `vcx fault`, `show` and `barrier`."""

import contextlib
import json
import threading
from collections.abc import Callable
from typing import Any

from ..common.channel import LONGEST_REQUEST, RELAYS_AT_ONCE, encode
from ..common.control import QMP_COMMANDS, Execute
from ..common.errors import VcxError

LONGEST_NAME = 256


def plain(value: object, wanted: type | None) -> bool:
    """Allow only simple values: others could break QEMU's JSON parser."""
    if type(value) is not wanted:
        return False
    if isinstance(value, int):
        return value.bit_length() < 64
    return str(value).isprintable()


def parse(data: bytes) -> tuple[str, dict[str, Any]]:
    try:
        request = json.loads(data) if len(data) <= LONGEST_REQUEST else None
    except (ValueError, RecursionError):
        request = None
    match request:
        case {"method": str(method)} if method not in {"barrier",
                                                       *QMP_COMMANDS}:
            raise VcxError("a guest may not ask for that")
        # This name never reaches QEMU, so any text will do.
        case {"method": "barrier", "arguments": {"name": str(name), **more}}:
            return "barrier", {"name": name[:LONGEST_NAME],
                               "party": str(more.get("party", ""))}
        case {"method": str(method), "arguments": dict(arguments)} if (
                method in QMP_COMMANDS
                and all(plain(value, QMP_COMMANDS[method].get(key))
                        for key, value in arguments.items())):
            return method, arguments
    raise VcxError("malformed request")


class Relay:
    def __init__(self, execute: Execute,
                 barrier: Callable[[str, str], None]) -> None:
        self._execute = execute
        self._barrier = barrier
        self._room = threading.Semaphore(RELAYS_AT_ONCE)
        # Answers can be long, so keep at most one pending for the guest.
        self._answering = threading.RLock()

    def submit(self, request: bytes, reply: Callable[[bytes], None]) -> None:
        """Never waits: the guest may read only once we have read more."""
        if not self._room.acquire(blocking=False):
            raise ValueError(f"more than {RELAYS_AT_ONCE} requests at once")
        threading.Thread(target=self._serve, args=[request, reply],
                         daemon=True).start()

    def _serve(self, request: bytes, reply: Callable[[bytes], None]) -> None:
        answer: dict[str, Any] = {"return": None}
        with contextlib.ExitStack() as turn:
            try:
                method, arguments = parse(request)
                if method == "barrier":
                    self._barrier(arguments["name"], arguments["party"])
                else:
                    turn.enter_context(self._answering)
                    answer["return"] = self._execute(method, **arguments)
            except VcxError as error:
                answer = {"error": str(error)}
            turn.enter_context(self._answering)
            # Free the slot before answering, or the guest's next request could
            # seem to exceed the limit.
            self._room.release()
            reply(encode(answer))
