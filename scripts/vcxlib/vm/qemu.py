# SPDX-License-Identifier: GPL-2.0-or-later
"""A QEMU process that cannot outlive the launcher."""

import contextlib
import json
import os
import re
import socket
import subprocess
from collections.abc import Iterator, Sequence

from ..build.system import debian_program, qemu_program
from ..common.channel import CHUNK
from ..common.control import split_adapter
from ..common.errors import VcxError, unknown
from ..common.tables import Row
from .logs import Log
from .machine import Machine
from .qmp import Qmp, QmpError

QUIT_DEADLINE = 10
OUR_PROPERTIES = {"netdev", "node"}
BARE_MACHINE = ("-machine", "none", "-nodefaults", "-display", "none")
# QEMU's reasons to shut down.  Under -no-reboot, a reset is one.
FATES = {"guest-reset": "it rebooted", "guest-shutdown": "it powered off",
         "host-signal": "a signal ended its QEMU",
         "host-qmp-quit": "its QEMU was told to quit",
         "host-qmp-system-reset": "its QEMU was told to reset it"}


class Qemu(Qmp):
    """The monitor of a QEMU that we have started."""

    def __init__(self, connection: socket.socket,
                 process: "subprocess.Popen[bytes]") -> None:
        super().__init__(connection)
        self._monitor = connection
        self._process = process

    def fate(self) -> str:
        """Say why a QEMU that is ending does so."""
        try:
            status = self._process.wait(QUIT_DEADLINE)
        except subprocess.TimeoutExpired:
            return "its QEMU has hung up"
        # Events are read only during a command, so the last may be waiting.
        unread = b""
        with contextlib.suppress(OSError):
            while data := self._monitor.recv(CHUNK):
                unread += data
        events = json.dumps(list(self.events)) + unread.decode("latin-1")
        for reason in re.findall(r'"reason": "([\w-]+)"', events)[-1:]:
            if reason in FATES:
                return FATES[reason]
        return (f"its QEMU was killed by signal {-status}" if status < 0
                else f"its QEMU ended with status {status}")


def monitor_arguments(name: str, connection: socket.socket,
                      options: str = "") -> list[str]:
    return ["-chardev", f"socket,id={name},fd={connection.fileno()}{options}",
            "-mon", f"chardev={name},mode=control"]


def tied_to_us() -> list[str]:
    """The words before a command that is to be killed when we end."""
    # If we end before setpriv asks for the signal, none comes; sh checks that.
    return [*debian_program("usr/bin/setpriv"), "--pdeathsig", "KILL",
            "sh", "-c", f'test $PPID = {os.getpid()} && exec "$@"', "sh"]


@contextlib.contextmanager
def paused_qemu(arguments: Sequence[str], log: Log,
                sockets: Sequence[socket.socket] = (),
                files: Sequence[int] = ()) -> Iterator[Qemu]:
    """Start QEMU with its CPUs stopped, giving it sockets and lending files.

    The kernel ends QEMU when the calling thread ends, however that happens.
    """
    ours, theirs = socket.socketpair()
    with ours, contextlib.ExitStack() as stack:
        process = subprocess.Popen(
            [*tied_to_us(), qemu_program(), "-S", *arguments,
             *monitor_arguments("launcher", theirs)],
            stdin=subprocess.DEVNULL, stdout=log.writer, stderr=log.writer,
            pass_fds=[*(each.fileno() for each in (theirs, *sockets)), *files],
            start_new_session=True)
        stack.callback(process.wait)
        stack.callback(process.kill)
        for each in theirs, *sockets:
            each.close()

        try:
            qmp = stack.enter_context(
                contextlib.closing(Qemu(ours, process)))
        except VcxError as error:
            raise VcxError(first_complaint(log) or str(error)) from None
        yield qmp
        # An orderly end flushes captures, traces and coverage counts.
        with contextlib.suppress(VcxError, subprocess.TimeoutExpired):
            qmp.execute("quit")
            process.wait(QUIT_DEADLINE)


def first_complaint(log: Log) -> str:
    log.catch_up()
    for line in log.first_lines:
        if "warning:" not in line:
            return line.replace(f"{qemu_program().name}:", "QEMU:", 1)
    return ""


def check(machine: Machine, rules: Sequence[str],
          option: str = "--fault") -> list[Row]:
    """Have a QEMU with no guest check the properties and parse the rules."""
    if not (machine.device or rules):
        return []
    if not machine.has_adapter:
        raise VcxError("--driver rxe has no adapter for --device or "
                       f"{option}; choose from vcx, mlx5")

    with Log() as log, paused_qemu(BARE_MACHINE, log) as qmp:
        def properties(command: str, typename: str) -> set[str]:
            return {each["name"]
                    for each in qmp.execute(command, typename=typename)}

        known = properties("device-list-properties", "vcx") - OUR_PROPERTIES
        generic = properties("qom-list-properties", "pci-device")
        for key in machine.device:
            if key not in known | {"bus", "id"}:
                raise unknown("device property", key, sorted(known - generic))
        parts = [split_adapter(rule) for rule in rules]
        for adapter, _ in parts:
            if adapter and adapter not in machine.adapter_ids:
                raise unknown("adapter", adapter, machine.adapter_ids)
        try:
            return [qmp.execute("vcx-fault-parse", text=text)
                    for _, text in parts]
        except QmpError as error:
            raise VcxError(f"{option}: {error}") from None
