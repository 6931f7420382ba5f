# SPDX-License-Identifier: GPL-2.0-or-later
"""Turn the parsed options into a Machine for each node."""

import contextlib
import os
from argparse import Namespace
from pathlib import Path

from ..common.errors import VcxError, note
from ..vm.machine import MOST_NODES, Machine, Share
from . import wiring

# A share on one of these would hide the guest's own system.
SYSTEM_FOLDERS = {Path(name) for name in (
    "/", "/dev", "/etc", "/proc", "/run", "/sys", "/usr", "/usr/bin",
    "/usr/lib", "/usr/lib64", "/usr/sbin", "/usr/lib/x86_64-linux-gnu",
    "/bin", "/lib", "/lib64", "/sbin")}
# As QEMU takes them.
WORDS_FOR_ON = ("on", "yes", "true", "y")


def current_folder() -> Path:
    """Return the current directory as $PWD has it, links included."""
    try:
        real = Path.cwd()
    except FileNotFoundError:
        raise VcxError("the current directory has been removed") from None
    named = Path(os.path.abspath(os.environ.get("PWD", real)))
    with contextlib.suppress(OSError):
        if named.samefile(real) and named not in SYSTEM_FOLDERS \
                and not named.is_relative_to("/proc"):
            return named
    return real


def shares_from(options: Namespace) -> list[Share]:
    named, real = current_folder(), Path.cwd()
    read_only = {real: False}
    for each in options.share:
        # Or it would be read-only under one name and writable under the other.
        path = (real / each.path.relative_to(named)
                if each.path.is_relative_to(named) else each.path)
        read_only[path] = each.read_only
    for path in read_only.keys() & SYSTEM_FOLDERS:
        raise VcxError(f"sharing {path} would hide the guest's own files; "
                       "work in or share another directory")
    return [Share(path, mode, alias=named if path == real != named else None)
            for path, mode in read_only.items()]


def device_from(options: Namespace) -> dict[str, str]:
    """Turn --check and its options into device properties."""
    device = dict(options.device)
    if options.check:
        if device.setdefault("check", "on") not in WORDS_FOR_ON:
            raise VcxError("--check does not go with --device "
                           f"check={device['check']}")
        if set(options.driver) == {"rxe"}:
            raise VcxError("--driver rxe has no adapter for --check; choose "
                           "from vcx, mlx5")
    elif device.get("check") not in WORDS_FOR_ON and (
            options.allow_hazard or options.check_seed is not None):
        note("without --check, --allow-hazard and --check-seed do nothing")
        return device
    if options.check_seed is not None:
        device["check-seed"] = str(options.check_seed)
    if options.allow_hazard:
        device["allow-hazards"] = "+".join(filter(None, [
            device.get("allow-hazards"), *options.allow_hazard]))
    return device


def machines_from(options: Namespace) -> list[Machine]:
    nodes = options.nodes or max(len(options.driver), len(options.address))
    if nodes > MOST_NODES:
        raise VcxError(f"there can be {MOST_NODES} nodes at most")
    if len(options.driver) not in (1, nodes):
        raise VcxError(f"--driver names {len(options.driver)} drivers for "
                       f"{nodes} nodes; name one, or one for each")
    if options.internet and nodes > 1:
        raise VcxError("--internet is for a single node")
    if options.package and options.root == "host":
        raise VcxError("--package adds to the usual guest; with --root host, "
                       "install it on the host")
    wiring.take_ports(options)
    wiring.take_link(options)
    wiring.take_mtu(options)
    shares, device = shares_from(options), device_from(options)
    wiring.check(options)
    addresses = wiring.addresses_from(options, nodes)
    mtu = wiring.mtu_from(options)
    return [Machine(
        driver=options.driver[node % len(options.driver)], node=node,
        nodes=nodes, kernel=options.kernel, mkey_cache=options.mkey_cache,
        adapters=options.adapters * options.ports, ports=options.ports,
        bridges=[name for name in options.bridge
                 for _ in range(options.ports)],
        link=options.link,
        subnet_manager=options.subnet_manager or Machine().subnet_manager,
        ipoib_mtu=options.mtu if options.link == "ib" else None,
        addresses=addresses, device=device, mtu=mtu, cpus=options.cpus,
        memory=options.memory, accel=options.accel, internet=options.internet,
        pcap=options.pcap, shares=shares, append=options.append,
        root=options.root, packages=options.package, memlock=options.memlock,
        gdb=options.gdb, fresh_boot=options.fresh_boot,
        qemu_args=options.qemu_arg) for node in range(nodes)]
