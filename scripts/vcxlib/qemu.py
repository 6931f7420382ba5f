# SPDX-License-Identifier: GPL-2.0-or-later
"""A QEMU process that cannot outlive the launcher."""

import contextlib
import os
import socket
import subprocess
from collections.abc import Iterator, Sequence

from .errors import VcxError, unknown
from .logs import Log
from .machine import Machine
from .qmp import Qmp, QmpError
from .system import qemu_program
from .tables import Row

QUIT_DEADLINE = 10
OUR_PROPERTIES = {"netdev", "node"}
BARE_MACHINE = ("-machine", "none", "-nodefaults", "-display", "none")


def monitor_arguments(name: str, connection: socket.socket,
                      options: str = "") -> list[str]:
    return ["-chardev", f"socket,id={name},fd={connection.fileno()}{options}",
            "-mon", f"chardev={name},mode=control"]


def tied_to_us() -> list[str]:
    """The words before a command that is to be killed when we end."""
    # No signal comes if we have ended before setpriv asks for one.
    return ["setpriv", "--pdeathsig", "KILL", "sh", "-c",
            f'test $PPID = {os.getpid()} && exec "$@"', "sh"]


@contextlib.contextmanager
def paused_qemu(arguments: Sequence[str], log: Log,
                sockets: Sequence[socket.socket] = (),
                files: Sequence[int] = ()) -> Iterator[Qmp]:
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
            qmp = stack.enter_context(contextlib.closing(Qmp(ours)))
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
    """Have the device judge properties and parse rules, with no guest."""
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
        try:
            return [qmp.execute("vcx-fault-parse", text=rule)
                    for rule in rules]
        except QmpError as error:
            raise VcxError(f"{option}: {error}") from None
