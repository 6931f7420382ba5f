# SPDX-License-Identifier: GPL-2.0-or-later
"""A guest whose QEMU has started."""

import os
import pwd
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from ..common.control import Adapter, split_adapter
from .agent_link import Link, Process, Sink, nonsense, portable
from .barrier import Barriers
from .logs import Console
from .machine import GATEWAY, Machine
from .owners import Owners
from .qmp import Qmp

PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin"
# Seconds that a guest's clock may lose before it falls behind the host's.
CLOCK_LEAD = 0.1
SEED_BYTES = 32


def host_variables() -> dict[str, str]:
    """Variables that find the host's programs, after the guest's vcx."""
    found = {name: portable(os.environ[name]) for name in
             ("HOME", "LD_LIBRARY_PATH", "PATH") if os.environ.get(name)}
    found["PATH"] = ":".join(filter(None, ["/opt/vcx/bin", found.get("PATH"),
                                           PATH]))
    return found


def checked_variables(found: object) -> dict[str, str]:
    if not (isinstance(found, dict)
            and all(isinstance(each, str) for each in found.values())):
        raise nonsense("malformed variables")
    return found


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
        # The variables that the agent has found, and those of the host.
        self.found: dict[str, str] = {}
        self._inherited: dict[str, str] = {}
        # The IDs of the adapters that look for hazards.
        self.checked: list[str] = []

    @property
    def adapter(self) -> Adapter:
        """The first."""
        return Adapter(self.qmp.execute, self.machine.adapter_ids[0])

    @property
    def adapters(self) -> list[Adapter]:
        return [Adapter(self.qmp.execute, each)
                for each in self.machine.adapter_ids]

    def adapters_for(self, rule: str) -> list[Adapter]:
        """Return the adapter that a rule names, or else all adapters."""
        wanted, _ = split_adapter(rule)
        return [Adapter(self.qmp.execute, wanted)] if wanted else self.adapters

    def add_fault(self, rule: str) -> None:
        for adapter in self.adapters_for(rule):
            adapter.add_fault(rule)

    @property
    def env(self) -> dict[str, str]:
        return {**self.machine.variables, **self.found, **self._inherited}

    def boot(self) -> None:
        if not self.machine.gdb:
            self.qmp.execute("cont")
        self.link.await_agent()
        self.bring_up()

    def prepare_for_saving(self) -> bool:
        """Return whether the guest is fit to be saved."""
        return self.link.call("prepare_for_saving", file_systems=[
            *([self.file_system] if self.machine.shares else []),
            *(["9p"] if self.machine.root == "host" else [])]) is True

    def wake(self) -> None:
        """Make it differ from other guests resumed from the same file."""
        self.link.call("wake", seed=os.urandom(SEED_BYTES).hex(),
                       now=time.time())

    def move_in(self) -> None:
        """Apply the settings of this run, which are never saved."""
        self._prepare_checking()
        self.link.call("name_hosts", own=self.machine.host, addresses=dict(
            zip(self.machine.hosts, self.machine.peers)))
        if self.machine.packages:
            self.link.call("make_identity")
        if self.machine.memlock is not None:
            self.link.call("limit_memlock", size=self.machine.memlock)
        if self.machine.root == "host":
            self.link.call("enter_host", file_system=self.file_system)
            self._inherited = host_variables()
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
        ours = self.machine.adapter_ids
        # If --qemu-arg adds adapters, we cannot tell which is which.
        if self.checked and len(adapters) == len(ours):
            self.owners.watch(self.link, {
                adapter: self.found.get(f"VCX_DEV_{segment}", "")
                for segment, adapter in enumerate(ours)})

    def set_clock(self) -> None:
        """Run ahead of the host, or make sees shared files in the future."""
        theirs = self.link.call("time")
        if not isinstance(theirs, float):
            raise nonsense("a malformed time")
        # A slow answer can only put the guest further ahead.
        self.link.call("step_clock", seconds=time.time() + CLOCK_LEAD - theirs)

    def bring_up(self) -> None:
        """Load whichever drivers are missing and wait until RDMA works.

        On InfiniBand it works only after subnets.form().
        """
        machine = self.machine
        if machine.link == "ib":
            found = self.link.call(
                "bring_up_infiniband", driver=machine.driver,
                mkey_cache=machine.mkey_cache, mtu=machine.ipoib_mtu,
                addresses=machine.own_addresses, host=machine.host,
                lids=[machine.lids_on(each) if each in machine.managing
                      else None for each in machine.segments])
        else:
            found = self.link.call("bring_up", mkey_cache=machine.mkey_cache,
                                   **self._network())
        self.found = checked_variables(found)

    def bring_up_core(self) -> None:
        """Do as much as needs no RDMA driver."""
        if self.machine.link == "ib":
            self.link.call("load_core")
        else:
            self.link.call("bring_up_ethernet", **self._network())

    def join_subnet(self) -> None:
        self.found |= checked_variables(self.link.call(
            "join_subnet", is_managed=self.machine.has_opensm))

    def _network(self) -> dict[str, object]:
        machine = self.machine
        return {"driver": machine.driver, "mtu": machine.mtu,
                "addresses": machine.own_addresses,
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
