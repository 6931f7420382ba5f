# SPDX-License-Identifier: GPL-2.0-or-later
"""Starting the processes of a run, and ending them."""

import contextlib
import functools
import itertools
import os
import shlex
import socket
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ..build import system
from ..common.errors import VcxError, note
from . import hostfiles, network, registry, virtiofs
from .agent_link import Link
from .barrier import Barriers
from .guest import Vm
from .logs import Console, Logs
from .machine import Machine, arguments, node_file
from .owners import Owners
from .parallel import as_finished
from .qemu import Qemu, monitor_arguments, paused_qemu
from .qmp import Qmp
from .relay import Relay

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
        owners.add_to(answer["rows"])
    return answer


@contextlib.contextmanager
def serving(machine: Machine, name: str
            ) -> Iterator[dict[str, virtiofs.Server]]:
    """Yield each share's server by its tag; or none, if they must use 9p."""
    for share in machine.shares:
        # QEMU would follow a link that has taken an inner share's place.
        hostfiles.resolve(share.path, machine.exposed)
    shares = {} if virtiofs.obstacle(machine) else machine.mounts
    with contextlib.ExitStack() as stack:
        servers = {
            tag: stack.enter_context(virtiofs.serve(share, machine, name))
            for tag, share in shares.items()}
        try:
            yield servers
        except VcxError:
            # A server's death explains whatever has followed from it.
            for server in servers.values():
                if failure := server.failure():
                    raise VcxError(failure) from None
            raise


@contextlib.contextmanager
def paused(machine: Machine, name: str, logs: Logs, wire: socket.socket | None,
           barriers: Barriers) -> Iterator[Vm]:
    node, console = machine.node, logs.consoles[machine.node]
    with contextlib.ExitStack() as stack:
        ours, theirs = map(stack.enter_context, socket.socketpair())
        listener = stack.enter_context(registry.claim(name, node))
        servers = stack.enter_context(serving(machine, name))
        pcap = None
        if machine.pcap:
            pcap = hostfiles.create(node_file(machine.pcap, node),
                                    machine.exposed)
            stack.callback(os.close, pcap)
        words = [*arguments(machine, console.writer, theirs.fileno(),
                            wire.fileno() if wire else None, pcap,
                            {tag: server.connection.fileno()
                             for tag, server in servers.items()}),
                 *monitor_arguments("others", listener, ",server=on,wait=off")]
        sockets = [theirs, listener, *filter(None, [wire]),
                   *(server.connection for server in servers.values())]
        stub = registry.socket_path(name, node).with_suffix(".gdb")
        if machine.gdb:
            sockets.append(stack.enter_context(registry.listening(stub)))
            words += ["-chardev", f"socket,id=gdb,fd={sockets[-1].fileno()},"
                      "server=on,wait=off", "-gdb", "chardev:gdb"]
        qmp = stack.enter_context(paused_qemu(
            words, logs.qemus[node], sockets,
            [console.writer, *filter(None, [pcap])]))
        if machine.gdb:
            invite_debugger(machine, stub)
        owners = Owners()
        relay = Relay(functools.partial(execute_for_guest, qmp, owners),
                      functools.partial(barriers.wait, node))
        # Whoever hears of an event finds in the logs what came before it.
        qmp.catch_up = logs.catch_up
        link = Link(ours, relay, logs.catch_up,
                    functools.partial(obituary, machine, qmp, console),
                    patient=machine.gdb)
        for server in servers.values():
            server.watch(lambda failure: link.fail(VcxError(failure)))
        yield Vm(machine, qmp, link, barriers, console, owners,
                 "virtiofs" if servers else "9p")


@contextlib.contextmanager
def boot(machines: Sequence[Machine], name: str, console: Path,
         qemu_log: Path, logs: Logs | None = None) -> Iterator[list[Vm]]:
    """Yield guests in which RDMA is usable, and end them afterwards.

    To judge the logs after that, or after a failure, pass in a new Logs.
    """
    barriers = Barriers(len(machines))
    logs = logs or Logs()
    with contextlib.ExitStack() as stack:
        stack.enter_context(logs.open(machines, console, qemu_log))
        wires: Sequence[socket.socket | None] = [None]
        if len(machines) > 1:
            wires = stack.enter_context(network.segment(len(machines)))
        vms = [stack.enter_context(paused(machine, name, logs, wire, barriers))
               for machine, wire in zip(machines, wires)]
        list(as_finished([vm.start for vm in vms]))
        yield vms
