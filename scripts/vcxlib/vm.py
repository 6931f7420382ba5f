# SPDX-License-Identifier: GPL-2.0-or-later
"""Booted guests."""

import contextlib
import functools
import itertools
import os
import pwd
import shlex
import socket
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from . import hostfiles, network, registry, system, virtiofs
from .barrier import Barriers
from .control import Adapter
from .errors import VcxError, note
from .link import Link, Process, Sink, nonsense, portable
from .logs import Console, Logs
from .machine import GATEWAY, Machine, arguments, node_file
from .owners import Owners
from .parallel import as_finished
from .qemu import Qemu, monitor_arguments, paused_qemu
from .qmp import Qmp
from .relay import Relay

PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin"
# Seconds that a guest's clock may lose before it falls behind the host's.
CLOCK_LEAD = 0.1

serial_numbers = itertools.count()


def unique_name() -> str:
    serial = next(serial_numbers)
    return f"vm{os.getpid()}" + (f"-{serial}" if serial else "")


def host_variables() -> dict[str, str]:
    """What finds the host's programs, though the guest's vcx comes first."""
    found = {name: portable(os.environ[name]) for name in
             ("HOME", "LD_LIBRARY_PATH", "PATH") if os.environ.get(name)}
    found["PATH"] = ":".join(filter(None, ["/opt/vcx/bin", found.get("PATH"),
                                           PATH]))
    return found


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


class Vm:
    def __init__(self, machine: Machine, qmp: Qmp, link: Link,
                 barriers: Barriers, console: Console, owners: Owners,
                 file_system: str) -> None:
        self.file_system = file_system
        self.barriers = barriers
        self.console = console
        self.machine = machine
        self.qmp = qmp
        self.link = link
        self.owners = owners
        self.env: dict[str, str] = {}
        # The IDs of the adapters that look for hazards.
        self.checked: list[str] = []

    @property
    def adapter(self) -> Adapter:
        return Adapter(self.qmp.execute,
                       self.machine.device.get("id", "vcx0"))

    def start(self) -> None:
        if not self.machine.gdb:
            self.qmp.execute("cont")
        self.link.await_agent()
        self.bring_up()
        self._prepare_checking()
        if self.machine.memlock is not None:
            self.link.call("limit_memlock", size=self.machine.memlock)
        if self.machine.root == "host":
            self.link.call("enter_host", file_system=self.file_system)
            self.env |= host_variables()
        for tag, share in self.machine.mounts.items():
            self.link.call("mount_share", tag=tag, path=portable(share.path),
                           read_only=share.read_only,
                           file_system=self.file_system)
        for share in self.machine.shares:
            if share.alias:
                self.link.call("add_alias", alias=portable(share.alias),
                               path=portable(share.path))
        if self.machine.shares:
            self.set_clock()

    def _prepare_checking(self) -> None:
        adapters = self.qmp.execute("query-vcx")
        self.checked = [each["id"] for each in adapters if each.get("check")]
        # Of several, we could not tell which is which in the guest.
        if self.checked and len(adapters) == 1:
            self.owners.watch(self.link, self.env.get("VCX_DEV", ""))

    def set_clock(self) -> None:
        """The host dates the files of shares, and make minds future dates."""
        theirs = self.link.call("time")
        if not isinstance(theirs, float):
            raise nonsense("a malformed time")
        # A slow answer can only put the guest further ahead.
        self.link.call("step_clock", seconds=time.time() + CLOCK_LEAD - theirs)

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
        if user and not user.pw_uid:
            gid = user.pw_gid
        elif user:
            name, uid, gid = portable(user.pw_name), user.pw_uid, user.pw_gid
            home = self.link.call("add_user", name=name, uid=uid, gid=gid)
            if not isinstance(home, str):
                raise nonsense("a malformed home folder")
        variables = {"PATH": PATH, "LANG": "C.UTF-8", "HOME": home,
                     "USER": name, "LOGNAME": name, "PWD": portable(cwd),
                     **self.env}
        if uid:
            variables["HOME"] = home
        for key, value in (env or {}).items():
            variables[portable(key)] = portable(value)
        return self.link.spawn(argv, stdout, stderr, cwd=portable(cwd),
                               uid=uid, gid=gid, terminal=terminal,
                               env=variables)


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
