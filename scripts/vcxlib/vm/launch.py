# SPDX-License-Identifier: GPL-2.0-or-later
"""Starting the processes of a run, and ending them."""

import contextlib
import functools
import itertools
import os
import shlex
import socket
from collections.abc import Container, Iterator, Sequence
from pathlib import Path
from typing import Any

from ..build import system
from ..common.errors import VcxError, note
from . import hostfiles, network, registry, shelf, subnets, virtiofs
from .agent_link import Link
from .barrier import Barriers
from .command_line import arguments
from .guest import Vm
from .logs import Console, Logs
from .machine import Machine, capture_files
from .owners import Owners
from .parallel import as_finished
from .qemu import Qemu, monitor_arguments, paused_qemu
from .qmp import Qmp
from .relay import Relay
from .resume import Start, Unusable

serial_numbers = itertools.count()


def unique_name() -> str:
    serial = next(serial_numbers)
    return f"vm{os.getpid()}" + (f"-{serial}" if serial else "")


def invite_debugger(machine: Machine, path: Path) -> None:
    symbols = system.symbols(machine.kernel)
    words = ["gdb", *([str(symbols)] if symbols else []), "-ex",
             f"target remote {path}"]
    note(f"{machine.title} is paused; attach and continue with: "
         + shlex.join(words))


def obituary(machine: Machine, qemu: Qemu, console: Console) -> str:
    fate = qemu.fate()
    console.catch_up()
    return f"{machine.title} stopped unexpectedly: {fate}" + (
        f", after its kernel said \"{console.farewell}\""
        if console.farewell else "")


def execute_for_guest(qmp: Qmp, owners: Owners, command: str, /,
                      **arguments: Any) -> Any:
    answer = qmp.execute(command, **arguments)
    if arguments.get("topic") == "hazards":
        owners.add_to(arguments["id"], answer["rows"])
    return answer


def file_system(machine: Machine) -> str:
    return ("virtiofs" if machine.shares and not virtiofs.obstacle(machine)
            else "9p")


@contextlib.contextmanager
def serving(machine: Machine, name: str
            ) -> Iterator[dict[str, virtiofs.Server]]:
    """Yield each share's server by its tag; or none, if they must use 9p."""
    for share in machine.shares:
        # QEMU would follow a link that has taken an inner share's place.
        hostfiles.resolve(share.path, machine.exposed)
    shares = machine.mounts if file_system(machine) == "virtiofs" else {}
    with contextlib.ExitStack() as stack:
        servers = {
            tag: stack.enter_context(virtiofs.serve(share, machine, name))
            for tag, share in shares.items()}
        try:
            yield servers
        except VcxError:
            # Report a dead server first: it is the cause of any later error.
            for server in servers.values():
                if failure := server.failure():
                    raise VcxError(failure) from None
            raise


@contextlib.contextmanager
def captures(machine: Machine) -> Iterator[list[int]]:
    with contextlib.ExitStack() as stack:
        fds = []
        for path in capture_files(machine):
            fds.append(hostfiles.create(path, machine.exposed))
            stack.callback(os.close, fds[-1])
        yield fds


@contextlib.contextmanager
def paused(machine: Machine, name: str, logs: Logs,
           plugs: Sequence[network.Plug], barriers: Barriers,
           start: Start | None = None) -> Iterator[Vm]:
    node, console = machine.node, logs.consoles[machine.node]
    with contextlib.ExitStack() as stack:
        ours, theirs = map(stack.enter_context, socket.socketpair())
        listener = stack.enter_context(registry.claim(
            name, node, start.doorkeeper if start else None))
        servers = stack.enter_context(serving(machine, name))
        pcaps = stack.enter_context(captures(machine))
        words = [*arguments(machine, console.writer, theirs.fileno(),
                            [plug.netdev for plug in plugs], pcaps,
                            {tag: server.connection.fileno()
                             for tag, server in servers.items()},
                            start.ram.fileno() if start else None),
                 *(["-incoming", "defer"] if start and start.resumes else []),
                 *monitor_arguments("others", listener, ",server=on,wait=off")]
        sockets = [theirs, listener,
                   *(server.connection for server in servers.values())]
        stub = registry.socket_path(name, node).with_suffix(".gdb")
        if machine.gdb:
            sockets.append(stack.enter_context(registry.listening(stub)))
            words += ["-chardev", f"socket,id=gdb,fd={sockets[-1].fileno()},"
                      "server=on,wait=off", "-gdb", "chardev:gdb"]
        qmp = stack.enter_context(paused_qemu(
            words, logs.qemus[node], sockets,
            [console.writer, *pcaps,
             *(fd for plug in plugs for fd in plug.files),
             *([start.ram.fileno(), start.stream.fileno()] if start else [])]))
        if machine.gdb:
            invite_debugger(machine, stub)
        owners = Owners()
        relay = Relay(functools.partial(execute_for_guest, qmp, owners),
                      functools.partial(barriers.wait, node))
        # Flush the logs before each event, so that they are up to date.
        qmp.catch_up = logs.catch_up
        link = Link(ours, relay, logs.catch_up,
                    functools.partial(obituary, machine, qmp, console),
                    patient=machine.gdb)
        for server in servers.values():
            server.watch(lambda failure: link.fail(VcxError(failure)))
        yield Vm(machine, qmp, link, barriers, console, owners,
                 file_system(machine))


def get_ready(guest: Vm, start: Start | None, logs: Logs) -> None:
    subnets.set_managing_links(guest, up=False)
    if start:
        start.reach_ready(guest, logs.qemus[guest.machine.node])
    else:
        guest.boot()


@contextlib.contextmanager
def ready(machines: Sequence[Machine], name: str, logs: Logs,
          rejected: Container[Path]) -> Iterator[list[Vm]]:
    barriers = Barriers(len(machines))
    with contextlib.ExitStack() as stack:
        wiring = stack.enter_context(network.wired(machines))
        starts = [stack.enter_context(contextlib.closing(
                      Start(machine, file_system(machine), rejected)))
                  if shelf.can_resume(machine) else None
                  for machine in machines]
        guests = [stack.enter_context(
                      paused(machine, name, logs, plugs, barriers, start))
                  for machine, plugs, start in zip(machines, wiring, starts)]
        list(as_finished([functools.partial(get_ready, guest, start, logs)
                          for guest, start in zip(guests, starts)]))
        # First, since --root host takes the guest's OpenSM out of sight.
        subnets.form(guests)
        list(as_finished([guest.move_in for guest in guests]))
        yield guests


@contextlib.contextmanager
def boot(machines: Sequence[Machine], name: str, console: Path,
         qemu_log: Path, logs: Logs | None = None) -> Iterator[list[Vm]]:
    """Yield guests in which RDMA is usable, and end them afterwards.

    To judge the logs after that, or after a failure, pass in a new Logs.
    """
    logs = logs or Logs()
    rejected: set[Path] = set()
    with logs.open(machines, console, qemu_log):
        while True:
            try:
                with ready(machines, name, logs, rejected) as guests:
                    yield guests
                    return
            except Unusable as unusable:
                shelf.discard(unusable.place)
                rejected.add(unusable.place)
                for log in logs:
                    log.restart()
