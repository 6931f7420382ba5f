# SPDX-License-Identifier: GPL-2.0-or-later
"""QEMU's command line for a guest that needs no launcher.

It boots into a shell on the serial port.  agent/server.py reads the settings
from the kernel's command line.
"""

import dataclasses
import os
import shlex
from collections.abc import Sequence
from urllib.parse import quote

from ..build import system
from ..build.cache import digest_of
from . import network, registry
from .command_line import (boot_arguments, capture_arguments, escape,
                           netdev_arguments, nic_arguments, ninep_arguments)
from .machine import GATEWAY, Machine, capture_files

CABLE = "stream,addr.type=unix,addr.path=vcx-cable"


def standalone_arguments(machine: Machine = Machine()) -> list[str]:
    """Arguments for the VM and its system, without network or console."""
    settings = {"driver": machine.driver, "mkey_cache": machine.mkey_cache,
                "addresses": ",".join(machine.own_addresses),
                "mtu": machine.mtu,
                "gateway": GATEWAY if machine.internet else None,
                "root": machine.root, "memlock": machine.memlock}
    if machine.link == "ib":
        settings |= {"mtu": machine.ipoib_mtu,
                     "managing": ",".join(map(str, machine.managing)) or None}
    for name, value in machine.variables.items():
        settings[name] = quote(value)
    for tag, share in machine.mounts.items():
        settings[tag] = (("ro:" if share.read_only else "rw:")
                         + quote(os.fsencode(share.path)))
    for tag, share in machine.mounts.items():
        if share.alias:
            settings[f"alias_{tag}"] = ":".join(
                quote(os.fsencode(path)) for path in (share.alias, share.path))
    words = [f"vcx.{name}={value}" for name, value in settings.items()
             if value is not None]
    return boot_arguments(dataclasses.replace(
        machine, append=[*machine.append, "vcx.standalone", *words]))


def netdev(machine: Machine, segment: int) -> str:
    if network.is_alone(machine):
        return network.slirp(machine, segment).netdev
    if machine.nodes > 2 or machine.ports > 1 or machine.link == "ib":
        # Not in the current directory, where guests could write or truncate
        # it.
        card = machine.card_of(segment)
        name = f"{digest_of([os.getcwd(), machine.link, str(card)])}.fabric"
        return f"fabric,path={escape(registry.folder() / name)}"
    # Scripts that migrate one of two nodes rely on the cable.
    return f"{CABLE}{segment or ''},server={'off' if machine.node else 'on'}"


def command_lines(machines: Sequence[Machine]) -> list[str]:
    """A line for each node, to be run in this order in one directory."""
    lines = []
    for machine in machines:
        wiring = netdev_arguments([netdev(machine, segment)
                                   for segment in machine.segments])
        wiring += capture_arguments(capture_files(machine))
        debugger = ["-S", "-gdb", f"unix:vcx-gdb{machine.node},server=on,"
                    "wait=off"] if machine.gdb else []
        lines.append(shlex.join([
            str(system.qemu_program()), *standalone_arguments(machine),
            *wiring, *nic_arguments(machine, own_mac=True),
            *ninep_arguments(machine), *debugger,
            "-d", "guest_errors,unimp", "-serial", "mon:stdio"]))
    return lines
