# SPDX-License-Identifier: GPL-2.0-or-later
"""The launcher's end of the channel to the agent.

The guest is not trusted: it gets to ask QEMU a few things and no more.
"""

import contextlib
import itertools
import json
import os
import socket
import threading
from collections.abc import Callable, Sequence
from typing import Any

from .channel import CHUNK, GREETING, Channel, Kind, Message, encode
from .control import QMP_COMMANDS
from .errors import VcxError, VcxTimeout
from .qmp import Qmp

Sink = Callable[[bytes], None]
CALL_DEADLINE = 300
RELAYS_AT_ONCE = 64
LONGEST_NAME = 256


def portable(text: str | os.PathLike[str]) -> str:
    """Recode so that the guest gets the same bytes, whatever our locale."""
    return os.fsencode(text).decode("utf-8", "surrogateescape")


class Link:
    def __init__(self, connection: socket.socket, qmp: Qmp,
                 barrier: Callable[[str], None]) -> None:
        self._channel = Channel(connection.fileno(), CHUNK)
        self._qmp = qmp
        self._barrier = barrier
        self._numbers = itertools.count(1)
        self._answers: dict[int, dict[str, Any] | None] = {GREETING: None}
        self._processes: dict[int, Process] = {}
        self._relays = threading.Semaphore(RELAYS_AT_ONCE)
        self._changed = threading.Condition()
        self._failure: Exception | None = None
        threading.Thread(target=self._listen, daemon=True).start()

    def call(self, method: str, deadline: float = CALL_DEADLINE, /,
             **arguments: Any) -> Any:
        number = next(self._numbers)
        self._answers[number] = None
        self.send(Kind.CALL, number,
                  encode({"method": method, "arguments": arguments}))
        return self._await_answer(number, deadline)

    def await_agent(self) -> None:
        """What is sent before the agent has opened its port gets lost."""
        self._await_answer(GREETING, CALL_DEADLINE)

    def _await_answer(self, number: int, deadline: float) -> Any:
        if not self.wait(lambda: bool(self._answers[number]), deadline):
            raise VcxError(f"the guest was silent for {deadline} s")
        answer = self._answers.pop(number) or {}
        if "error" in answer:
            raise VcxError(answer["error"])
        return answer.get("return")

    def spawn(self, argv: Sequence[str], stdout: Sink, stderr: Sink,
              **settings: Any) -> "Process":
        process = Process(self, next(self._numbers), stdout, stderr)
        self._processes[process.number] = process
        self.call("spawn", number=process.number,
                  argv=[portable(word) for word in argv], **settings)
        return process

    def send(self, kind: Kind, number: int, data: bytes) -> None:
        # If the guest has gone, the next wait() says so.
        with contextlib.suppress(ConnectionError):
            self._channel.send(kind, number, data)

    def wait(self, done: Callable[[], bool], timeout: float | None) -> bool:
        """Return whether done() came true in time; raise if it never can."""
        with self._changed:
            self._changed.wait_for(lambda: done() or self._failure, timeout)
            if done():
                return True
        if self._failure:
            raise self._failure
        return False

    def _listen(self) -> None:
        try:
            while True:
                self._handle(self._channel.receive())
                with self._changed:
                    self._changed.notify_all()
        except (EOFError, ConnectionResetError):
            self._failure = VcxError("the guest stopped unexpectedly")
        except (ValueError, LookupError, TypeError, RecursionError) as error:
            self._failure = VcxError(f"the guest sent nonsense: {error!r}")
        except OSError as error:
            self._failure = error
        with self._changed:
            self._changed.notify_all()

    def _handle(self, message: Message) -> None:
        kind, number, data = message
        if kind == Kind.CALL:
            # Not from this thread: the guest may take the answer only once
            # we have taken its output.
            self._relays.acquire()
            threading.Thread(target=self._answer, args=[number, data],
                             daemon=True).start()
        elif kind == Kind.ANSWER:
            if number in self._answers:
                self._answers[number] = dict(json.loads(data))
        else:
            self._processes[number].handle(kind, data)

    def _answer(self, number: int, request: bytes) -> None:
        self.send(Kind.ANSWER, number, encode(self._relay(request)))
        self._relays.release()

    def _relay(self, data: bytes) -> dict[str, Any]:
        try:
            request = json.loads(data)
            command, arguments = request["method"], request["arguments"]
            if command == "barrier":
                self._barrier(str(arguments["name"])[:LONGEST_NAME])
                return {"return": None}
            if command not in QMP_COMMANDS:
                return {"error": "a guest may not ask for that"}
            # Anything fancier could upset QEMU's parser, and our monitor.
            if not all(isinstance(value, int) or str.isprintable(value)
                       for value in itertools.chain(*dict.items(arguments))):
                return {"error": "malformed request"}
            return {"return": self._qmp.execute(command, **arguments)}
        except (ValueError, LookupError, TypeError, RecursionError):
            return {"error": "malformed request"}
        except VcxError as error:
            return {"error": str(error)}


class Process:
    """A command in the guest."""

    def __init__(self, link: Link, number: int, stdout: Sink,
                 stderr: Sink) -> None:
        self._link = link
        self._sinks = {Kind.STDOUT: stdout, Kind.STDERR: stderr}
        self._input_pending = False
        self.number = number
        self.status: int | None = None

    def handle(self, kind: Kind, data: bytes) -> None:
        if kind == Kind.EXIT:
            self.status = int(data) % 256
        elif kind == Kind.STDIN_TAKEN:
            self._input_pending = False
        else:
            self._sinks[kind](data)

    def write(self, data: bytes) -> None:
        """Feed standard input, no faster than the command takes it."""
        for start in range(0, len(data), CHUNK):
            self._link.wait(lambda: not self._input_pending
                            or self.status is not None, None)
            if self.status is not None:
                return
            self._input_pending = True
            self._link.send(Kind.STDIN, self.number, data[start:start + CHUNK])

    def close_input(self) -> None:
        self._link.send(Kind.STDIN, self.number, b"")

    def resize(self, rows: int, columns: int) -> None:
        self._link.call("resize", number=self.number, size=[rows, columns])

    def kill(self) -> None:
        self._link.call("kill", number=self.number)

    def wait(self, timeout: float | None) -> int:
        self._link.wait(lambda: self.status is not None, timeout)
        if self.status is None:
            raise VcxTimeout(f"the command timed out after {timeout:g} s")
        return self.status
