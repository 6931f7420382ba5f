# SPDX-License-Identifier: GPL-2.0-or-later
"""The launcher's end of the channel to the agent.

The guest is not trusted: a message that the agent would not send ends the
run, and no deadline depends on the guest's reading.
"""

import contextlib
import functools
import itertools
import json
import os
import signal
import socket
import threading
from collections.abc import Callable, Sequence
from typing import Any, Protocol

from ..common.channel import CHUNK, GREETING, Channel, Kind, Message, encode
from ..common.errors import VcxError, VcxTimeout, printable

Sink = Callable[[bytes], None]
CALL_DEADLINE = 300


class Silence(VcxError):
    """A call has not been answered in time."""


def nonsense(what: object) -> VcxError:
    return VcxError("the guest sent an invalid message: "
                    f"{printable(str(what))}")


def parse_answer(data: bytes) -> dict[str, Any]:
    with contextlib.suppress(ValueError, RecursionError):
        match json.loads(data):
            case {"error": str(error)}:
                return {"error": printable(error)}
            case {"return": value}:
                return {"return": value}
    raise ValueError("a malformed answer")


def portable(text: str | os.PathLike[str]) -> str:
    """Recode so that the guest gets the same bytes, whatever our locale."""
    return os.fsencode(text).decode("utf-8", "surrogateescape")


def native(text: str) -> str:
    """Undo portable()."""
    return os.fsdecode(text.encode("utf-8", "surrogateescape"))


class Requests(Protocol):
    """Takes the calls that the other end makes."""

    def submit(self, request: bytes, reply: Sink) -> None: ...


class Link:
    def __init__(self, connection: socket.socket, relay: Requests,
                 catch_up: Callable[[], None], obituary: Callable[[], str],
                 patient: bool = False) -> None:
        """catch_up() is called before each message takes effect.

        obituary() says which guest has gone, and why.
        A patient link has no deadlines, for a guest that a debugger holds.
        """
        self._patient = patient
        self._channel = Channel(connection.fileno(), CHUNK)
        self._relay = relay
        self._catch_up = catch_up
        self._obituary = obituary
        self._numbers = itertools.count(1)
        self._answers: dict[int, dict[str, Any] | None] = {GREETING: None}
        self._processes: dict[int, Process] = {}
        self._changed = threading.Condition()
        self._failure: Exception | None = None
        threading.Thread(target=self._listen, daemon=True).start()

    def call(self, method: str, deadline: float = CALL_DEADLINE, /,
             **arguments: Any) -> Any:
        number = next(self._numbers)
        self._answers[number] = None
        self.post(Kind.CALL, number,
                  encode({"method": method, "arguments": arguments}))
        return self._await_answer(number, deadline)

    def await_agent(self) -> None:
        """What is sent before the agent has opened its port gets lost."""
        self._await_answer(GREETING, CALL_DEADLINE)

    def _await_answer(self, number: int, deadline: float) -> Any:
        if not self.wait(lambda: bool(self._answers[number]), deadline):
            raise Silence(f"the guest was silent for {deadline} s")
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

    def post(self, kind: Kind, number: int, data: bytes) -> None:
        """Send without waiting for a guest that may never read."""
        threading.Thread(target=self.send, args=[kind, number, data],
                         daemon=True).start()

    def wait(self, done: Callable[[], bool], timeout: float | None) -> bool:
        """Return whether done() came true in time; raise if it never can."""
        with self._changed:
            self._changed.wait_for(lambda: done() or self._failure,
                                   None if self._patient else timeout)
            if done():
                return True
        if self._failure:
            raise self._failure
        return False

    def fail(self, error: Exception) -> None:
        """End every wait, now and later, with the first error given."""
        with self._changed:
            self._failure = self._failure or error
            self._changed.notify_all()

    def _listen(self) -> None:
        try:
            while True:
                message = self._channel.receive()
                self._catch_up()
                self._handle(message)
                with self._changed:
                    self._changed.notify_all()
        except (EOFError, ConnectionResetError):
            self._catch_up()
            self.fail(VcxError(self._obituary()))
        except ValueError as error:
            self.fail(nonsense(error))
        except Exception as error:
            # Such as a sink's.  It belongs to whoever is waiting.
            self.fail(error)

    def _handle(self, message: Message) -> None:
        kind, number, data = message
        if kind == Kind.CALL:
            self._relay.submit(
                data, functools.partial(self.send, Kind.ANSWER, number))
        elif kind == Kind.ANSWER:
            if self._answers.get(number, "unasked"):
                raise ValueError("an answer to a call that was never made")
            self._answers[number] = parse_answer(data)
        elif number in self._processes:
            self._processes[number].handle(kind, data)
        else:
            raise ValueError("a message about a command that was never "
                             "started")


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
        if kind == Kind.STDIN_TAKEN:
            self._input_pending = False
        elif self.status is not None:
            raise ValueError("a message about a command that has ended")
        elif kind in self._sinks:
            self._sinks[kind](data)
        elif kind != Kind.EXIT:
            raise ValueError(f"a message of kind {kind}")
        elif len(data) <= 3 and data.isdigit() and int(data) < 256:
            self.status = int(data)
            # A guest that stays up remembers many commands.
            self._sinks = {}
        else:
            raise ValueError("a malformed exit status")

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
        self._link.post(Kind.STDIN, self.number, b"")

    def take_output(self) -> None:
        """Let a guest that stays up send one more piece."""
        self._link.send(Kind.OUTPUT_TAKEN, self.number, b"")

    def resize(self, rows: int, columns: int) -> None:
        self._link.call("resize", number=self.number, size=[rows, columns])

    def kill(self, how: int = signal.SIGKILL) -> None:
        self._link.call("kill", number=self.number, how=how)

    def abolish(self) -> None:
        """Kill it and all that it has started, in whatever process group."""
        self._link.call("abolish", number=self.number)

    def wait(self, timeout: float | None) -> int:
        self._link.wait(lambda: self.status is not None, timeout)
        if self.status is None:
            raise VcxTimeout(f"the command timed out after {timeout:g} s")
        return self.status
