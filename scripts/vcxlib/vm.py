# SPDX-License-Identifier: GPL-2.0-or-later
"""Booted guests."""

import contextlib
import functools
import itertools
import os
import pwd
import socket
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from . import hostfiles, network, registry
from .barrier import Barriers
from .control import Adapter
from .link import Link, Process, Sink, nonsense, portable
from .logs import Console, Logs
from .machine import GATEWAY, Machine, arguments, node_file
from .parallel import as_finished
from .qemu import monitor_arguments, paused_qemu
from .qmp import Qmp
from .relay import Relay

PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin"

serial_numbers = itertools.count()


def unique_name() -> str:
    serial = next(serial_numbers)
    return f"vm{os.getpid()}" + (f"-{serial}" if serial else "")


class Vm:
    def __init__(self, machine: Machine, qmp: Qmp, link: Link,
                 barriers: Barriers, console: Console) -> None:
        self.barriers = barriers
        self.console = console
        self.machine = machine
        self.qmp = qmp
        self.link = link
        self.env: dict[str, str] = {}

    @property
    def adapter(self) -> Adapter:
        return Adapter(self.qmp.execute,
                       self.machine.device.get("id", "vcx0"))

    def start(self) -> None:
        self.qmp.execute("cont")
        self.link.await_agent()
        self.bring_up()
        for tag, share in self.machine.mounts.items():
            self.link.call("mount_share", tag=tag, path=portable(share.path),
                           read_only=share.read_only)

    def bring_up(self) -> None:
        """Load whichever drivers are missing and wait until RDMA works."""
        machine = self.machine
        self.env = {"VCX_NODE": str(machine.node),
                    "VCX_PEERS": " ".join(machine.peers)}
        found = self.link.call("bring_up", mkey_cache=machine.mkey_cache,
                               **self._network())
        if not (isinstance(found, dict)
                and all(isinstance(each, str) for each in found.values())):
            raise nonsense("malformed variables")
        self.env |= found

    def bring_up_ethernet(self) -> None:
        self.link.call("bring_up_ethernet", **self._network())

    def _network(self) -> dict[str, str | int | None]:
        machine = self.machine
        return {"driver": machine.driver, "address": machine.address,
                "mtu": machine.mtu,
                "gateway": GATEWAY if machine.internet else None}

    def spawn(self, argv: Sequence[str], stdout: Sink, stderr: Sink, *,
              env: Mapping[str, str] | None = None, cwd: Path = Path("/root"),
              user: pwd.struct_passwd | None = None,
              terminal: Sequence[int] | None = None) -> Process:
        """Start a command, on a terminal of (rows, columns) if given."""
        name, uid, gid, home = "root", 0, 0, "/root"
        if user and user.pw_uid:
            name, uid, gid = portable(user.pw_name), user.pw_uid, user.pw_gid
            home = self.link.call("add_user", name=name, uid=uid, gid=gid)
            if not isinstance(home, str):
                raise nonsense("a malformed home folder")
        variables = {"PATH": PATH, "LANG": "C.UTF-8", "HOME": home,
                     "USER": name, "LOGNAME": name, "PWD": portable(cwd),
                     **self.env}
        for key, value in (env or {}).items():
            variables[portable(key)] = portable(value)
        return self.link.spawn(argv, stdout, stderr, cwd=portable(cwd),
                               uid=uid, gid=gid, terminal=terminal,
                               env=variables)


@contextlib.contextmanager
def paused(machine: Machine, name: str, logs: Logs, wire: socket.socket | None,
           barriers: Barriers) -> Iterator[Vm]:
    node, console = machine.node, logs.consoles[machine.node]
    for share in machine.shares:
        # QEMU would follow a link that has taken an inner share's place.
        hostfiles.resolve(share.path, machine.exposed)
    with contextlib.ExitStack() as stack:
        ours, theirs = map(stack.enter_context, socket.socketpair())
        listener = stack.enter_context(registry.claim(name, node))
        pcap = None
        if machine.pcap:
            pcap = hostfiles.create(node_file(machine.pcap, node),
                                    machine.exposed)
            stack.callback(os.close, pcap)
        words = [*arguments(machine, console.writer, theirs.fileno(),
                            wire.fileno() if wire else None, pcap),
                 *monitor_arguments("others", listener, ",server=on,wait=off")]
        qmp = stack.enter_context(paused_qemu(
            words, logs.qemus[node], [theirs, listener, *filter(None, [wire])],
            [console.writer, *filter(None, [pcap])]))
        relay = Relay(qmp.execute, functools.partial(barriers.wait, node))
        # Whoever hears of an event finds in the logs what came before it.
        qmp.catch_up = logs.catch_up
        yield Vm(machine, qmp, Link(ours, relay, logs.catch_up), barriers,
                 console)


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
