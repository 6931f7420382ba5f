# SPDX-License-Identifier: GPL-2.0-or-later
"""Booted guests."""

import contextlib
import functools
import itertools
import os
import pwd
import re
import socket
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from . import network, registry
from .barrier import Barriers
from .control import Adapter
from .link import Link, Process, Sink, portable
from .machine import GATEWAY, Machine, arguments, node_file
from .parallel import as_finished
from .qemu import monitor_arguments, paused_qemu
from .qmp import Qmp

PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin"

SPLAT = re.compile(
    r"^<\d+>(?:\[[^]]*\])* *((?:WARNING: |BUG: |kernel BUG at|Oops|UBSAN: "
    r"|Kernel panic|general protection fault|watchdog: BUG: ).*)",
    re.MULTILINE)

serial_numbers = itertools.count()


def unique_name() -> str:
    serial = next(serial_numbers)
    return f"vm{os.getpid()}" + (f"-{serial}" if serial else "")


def first_splat(console: Path) -> str | None:
    match = SPLAT.search(console.read_text(errors="replace"))
    return match[1] if match else None


class Vm:
    def __init__(self, machine: Machine, qmp: Qmp, link: Link,
                 barriers: Barriers, console: Path) -> None:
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
        self.env |= self.link.call("bring_up", mkey_cache=machine.mkey_cache,
                                   **self._network())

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
            name, uid, gid = user.pw_name, user.pw_uid, user.pw_gid
            home = self.link.call("add_user", name=name, uid=uid, gid=gid)
        variables = {"PATH": PATH, "LANG": "C.UTF-8", "HOME": home,
                     "USER": name, "LOGNAME": name, "PWD": str(cwd),
                     **self.env, **(env or {})}
        return self.link.spawn(
            argv, stdout, stderr, cwd=portable(cwd), uid=uid, gid=gid,
            terminal=terminal, env={portable(key): portable(value)
                                    for key, value in variables.items()})


@contextlib.contextmanager
def paused(machine: Machine, name: str, console: Path, qemu_log: Path,
           wire: socket.socket | None, barriers: Barriers) -> Iterator[Vm]:
    ours, theirs = socket.socketpair()
    with ours, theirs, registry.claim(name, machine.node) as listener:
        words = [*arguments(machine, console, theirs.fileno(),
                            wire.fileno() if wire else None),
                 *monitor_arguments("others", listener, ",server=on,wait=off")]
        sockets = [theirs, listener, *filter(None, [wire])]
        with paused_qemu(words, qemu_log, sockets) as qmp:
            barrier = functools.partial(barriers.wait, machine.node)
            yield Vm(machine, qmp, Link(ours, qmp, barrier), barriers, console)


@contextlib.contextmanager
def boot(machines: Sequence[Machine], name: str, console: Path,
         qemu_log: Path) -> Iterator[list[Vm]]:
    """Yield guests in which RDMA is usable, and end them afterwards."""
    barriers = Barriers(len(machines))
    with contextlib.ExitStack() as stack:
        wires: Sequence[socket.socket | None] = [None]
        if len(machines) > 1:
            wires = stack.enter_context(network.segment(len(machines)))
        vms = [stack.enter_context(paused(
            machine, name, node_file(console, machine.node),
            node_file(qemu_log, machine.node), wire, barriers))
            for machine, wire in zip(machines, wires)]
        list(as_finished([vm.start for vm in vms]))
        yield vms
