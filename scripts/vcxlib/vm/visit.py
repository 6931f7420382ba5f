# SPDX-License-Identifier: GPL-2.0-or-later
"""The keeper's side of one `vcx exec`.

The caller talks to us through a Link, as it would to an agent.  It may stall
or die at any moment, so nothing that other commands need ever waits for it.
"""

import contextlib
import functools
import json
import pwd
import queue
import socket
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ..common.channel import (EXEC_VARIABLE, OUTPUT_WINDOW, Channel, Kind,
                              Message, encode)
from ..common.errors import VcxError, VcxTimeout
from . import advice, idleness, state
from .agent_link import Process, native
from .guest import Vm
from .household import Household
from .machine import node_file
from .verdict import Verdict

# Above the longest command line, even with every byte escaped.
LONGEST_CALL = 64 << 20
# A process that is stuck in the kernel may never die.
DEATH_DEADLINE = 30


class Outbox:
    """Sends in order, and discards once the caller has gone."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._queue = queue.SimpleQueue[
            tuple[Message, Callable[[], None]] | None]()
        threading.Thread(target=self._deliver, daemon=True).start()

    def put(self, kind: Kind, number: int, data: bytes = b"",
            then: Callable[[], None] = lambda: None) -> None:
        self._queue.put((Message(kind, number, data), then))

    def close(self) -> None:
        self._queue.put(None)

    def _deliver(self) -> None:
        with contextlib.closing(self._channel):
            while item := self._queue.get():
                message, then = item
                with contextlib.suppress(ConnectionError):
                    self._channel.send(*message)
                then()


class Command:
    """Carries the streams of the caller's command on one node."""

    def __init__(self, outbox: Outbox, number: int, guest: Vm,
                 argv: Sequence[str], ended: Callable[[int], None],
                 **settings: Any) -> None:
        self._outbox, self._number = outbox, number
        self._window = threading.Semaphore(OUTPUT_WINDOW)
        self._spawned = threading.Event()
        self._process: Process | None = None
        self.guest = guest
        self.input = queue.SimpleQueue[bytes]()
        try:
            self.process = self._process = guest.spawn(
                argv, lambda data: self._pass_on(Kind.STDOUT, data),
                lambda data: self._pass_on(Kind.STDERR, data), **settings)
        finally:
            self._spawned.set()
        threading.Thread(target=self._feed, daemon=True).start()
        self.watcher = threading.Thread(target=self._watch, args=[ended],
                                        daemon=True)
        self.watcher.start()

    def _pass_on(self, kind: Kind, data: bytes) -> None:
        if not self._window.acquire(blocking=False):
            raise ValueError("more output than was asked for")
        self._outbox.put(kind, self._number, data, then=self._ask_for_more)

    def _ask_for_more(self) -> None:
        self._spawned.wait()
        self._window.release()
        if self._process:
            self._process.take_output()

    def _feed(self) -> None:
        # If the guest has gone, the keeper ends and says why.
        with contextlib.suppress(VcxError):
            while data := self.input.get():
                self.process.write(data)
                self._outbox.put(Kind.STDIN_TAKEN, self._number)
            self.process.close_input()

    def _watch(self, ended: Callable[[int], None]) -> None:
        with contextlib.suppress(VcxError):
            status = self.process.wait(None)
            self._outbox.put(Kind.EXIT, self._number, encode(status))
            ended(status)
        self.input.put(b"")


class Visit:
    def __init__(self, connection: socket.socket, household: Household,
                 party: str) -> None:
        self._channel = Channel(connection.fileno(), LONGEST_CALL)
        self._outbox = Outbox(self._channel)
        self._household, self._party = household, party
        self._barriers = household.guests[0].barriers
        self._commands: dict[int, Command] = {}
        self._on_all_nodes = False
        self._is_signalled = False
        self._packets_before: int | None = None
        self._stack = contextlib.ExitStack()
        self._methods: dict[str, Callable[..., Any]] = {
            "describe": household.describe,
            "begin": self._begin,
            "spawn": self._spawn,
            "kill": self._kill,
            "resize": lambda number, size:
                self._commands[number].process.resize(*size),
            "finish": self._finish,
            "time_out": self._time_out,
        }

    def serve(self) -> None:
        with contextlib.closing(self._outbox):
            # If the guest has gone, the keeper ends and says why.
            with contextlib.suppress(VcxError), self._stack:
                self._stack.callback(self._abolish)
                with contextlib.suppress(EOFError, ConnectionError):
                    while True:
                        self._handle(*self._channel.receive())
            for command in self._commands.values():
                command.watcher.join()

    def _handle(self, kind: Kind, number: int, data: bytes) -> None:
        if kind == Kind.STDIN:
            self._commands[number].input.put(data)
            return
        call = json.loads(data)
        try:
            answer = {"return":
                      self._methods[call["method"]](**call["arguments"])}
        except VcxError as error:
            # A side effect of another error, which the caller gets.
            if self._household.is_ending.is_set():
                return
            answer = {"error": str(error)}
        self._outbox.put(Kind.ANSWER, number, encode(answer))

    def _say(self, line: str) -> None:
        self._outbox.put(Kind.CALL, 0, encode(line))

    def _begin(self, on_all_nodes: bool) -> None:
        household = self._household
        self._on_all_nodes = on_all_nodes
        if on_all_nodes:
            self._barriers.set_apart(self._party)
        self._stack.enter_context(household.visited(self._say))
        self._verdict = self._stack.enter_context(Verdict(
            household.guests, household.logs, self._say,
            household.allow_splat))

    def _spawn(self, number: int, node: int, argv: list[str], cwd: str,
               env: dict[str, str], user: list[Any] | None,
               terminal: list[int] | None) -> None:
        household = self._household
        account = pwd.struct_passwd(user) if user else household.user
        if household.logins:
            household.logins.admit(account)
        # Most commands here are not meant to use RDMA, but these are.
        if idleness.starts_mpi(argv) and not self._commands:
            self._packets_before = idleness.packets_sent(household.guests)
        variables = {native(key): native(value) for key, value in env.items()}
        self._commands[number] = Command(
            self._outbox, number, household.guests[node],
            list(map(native, argv)),
            functools.partial(self._leave_barriers, node),
            cwd=Path(native(cwd)), terminal=terminal, user=account,
            env={EXEC_VARIABLE: self._party, **household.env, **variables})

    def _leave_barriers(self, node: int, status: int) -> None:
        # The first failure ends the exec, so later ones are not reported.
        if self._on_all_nodes and (not status or self._is_signalled):
            self._barriers.end(node, self._party)

    def _kill(self, number: int, how: int) -> None:
        self._is_signalled = True
        self._commands[number].process.kill(how)

    def _running(self) -> list[Command]:
        return [command for command in self._commands.values()
                if command.process.status is None]

    def _abolish(self) -> None:
        """Only a command that has ended by itself may leave jobs behind."""
        doomed = (list(self._commands.values()) if self._is_signalled
                  else self._running())
        self._is_signalled = False
        for command in doomed:
            command.process.abolish()
        if doomed:
            for guest in self._household.guests:
                self._barriers.end(guest.machine.node, self._party)
        deadline = time.monotonic() + DEATH_DEADLINE
        for command in doomed:
            command.watcher.join(deadline - time.monotonic())

    def _finish(self, status: int) -> int:
        self._abolish()
        if not status and self._packets_before is not None:
            idleness.report(self._household.guests, self._say,
                            self._packets_before)
        advice.report(self._household.guests, status, self._say)
        return self._verdict.status(status)

    def _time_out(self, complaint: str) -> int:
        saved = self._save_state([each.guest for each in self._running()])
        self._abolish()
        return self._verdict.status(0, VcxTimeout(complaint + saved))

    def _save_state(self, guests: Sequence[Vm]) -> str:
        """Other visits may time out too, so each has files of its own."""
        for guest in self._household.guests:
            state.report_waits(guest, self._say)
        stem = Path(f"{self._household.stem}.exec{self._party}")
        try:
            paths = [str(state.write(guest,
                                     node_file(stem, guest.machine.node)))
                     for guest in guests]
        except VcxError as error:
            return f"; {error}"
        return ("; the guest's state is in " + " and ".join(paths)
                if paths else "")
