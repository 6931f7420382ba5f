# SPDX-License-Identifier: GPL-2.0-or-later
"""One booted guest."""

import contextlib
import itertools
import os
import pwd
import re
import socket
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from . import registry
from .control import Adapter
from .link import Link, Process, Sink, portable
from .machine import GATEWAY, Machine, arguments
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
    def __init__(self, machine: Machine, qmp: Qmp, link: Link) -> None:
        self.machine = machine
        self.qmp = qmp
        self.link = link
        self.env: dict[str, str] = {}

    @property
    def adapter(self) -> Adapter:
        return Adapter(self.qmp.execute,
                       self.machine.device.get("id", "vcx0"))

    def bring_up(self) -> None:
        """Load whichever drivers are missing and wait until RDMA works."""
        machine = self.machine
        self.env = {"VCX_NODE": str(machine.node),
                    "VCX_PEERS": machine.address}
        self.env |= self.link.call(
            "bring_up", driver=machine.driver, mkey_cache=machine.mkey_cache,
            address=machine.address, mtu=machine.mtu,
            gateway=GATEWAY if machine.internet else None)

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
def boot(machine: Machine, name: str, console: Path,
         qemu_log: Path) -> Iterator[Vm]:
    """Yield a guest in which RDMA is usable, and end it afterwards."""
    ours, theirs = socket.socketpair()
    with ours, theirs, registry.claim(name, machine.node) as listener:
        words = [*arguments(machine, console, theirs.fileno()),
                 *monitor_arguments("others", listener, ",server=on,wait=off")]
        with paused_qemu(words, qemu_log, [theirs, listener]) as qmp:
            vm = Vm(machine, qmp, Link(ours, qmp))
            qmp.execute("cont")
            vm.link.await_agent()
            vm.bring_up()
            for tag, share in machine.mounts.items():
                vm.link.call("mount_share", tag=tag, path=portable(share.path),
                             read_only=share.read_only)
            yield vm
