# SPDX-License-Identifier: GPL-2.0-or-later
"""Guests as a user meets them: built, checked, booted, and accounted for."""

import contextlib
import os
import re
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from . import qemu, vm
from .build import project
from .errors import VcxError, note, unknown
from .machine import Machine, node_file
from .paths import LOGS

QEMU_LINES_SHOWN = 20
KEY_COMMANDS = ("CREATE_MKEY", "any")
NODE_WORD = re.compile(r"(?:^|[,:])\s*node\s*=\s*([^,:\s]*)", re.IGNORECASE)


def assign_rules(machines: Sequence[Machine],
                 rules: Sequence[str]) -> list[list[str]]:
    """Return each node's rules.  Only we know of the word "node"."""
    adapters = [str(each.node) for each in machines if each.has_adapter]
    assigned: list[list[str]] = [[] for _ in machines]
    for rule in rules:
        nodes = adapters
        if word := NODE_WORD.search(rule):
            if word[1] not in adapters:
                raise unknown("node with an adapter", word[1], adapters)
            nodes = [word[1]]
            rule = rule[:word.start()] + rule[word.end():]
        # With no adapter at all, the check of node 0 has the last word.
        for node in nodes or ["0"]:
            assigned[int(node)].append(rule)
    return assigned


def check(machines: Sequence[Machine], rules: Sequence[list[str]]) -> None:
    judge = max(machines, key=lambda machine: machine.has_adapter)
    qemu.check(judge, [rule for own in rules for rule in own])


@contextlib.contextmanager
def session(machines: Sequence[Machine], *, faults: Sequence[str] = (),
            name: str | None = None, console: Path | None = None,
            allow_splat: bool = False) -> Iterator[list[vm.Vm]]:
    """Yield ready guests.  Errors name the console logs, which then stay."""
    rules = assign_rules(machines, faults)
    project.build(project.DEBUG_BOOTABLE if machines[0].kernel == "debug"
                  else project.BOOTABLE)
    check(machines, rules)

    def each_node(path: Path) -> list[Path]:
        return [node_file(path, machine.node) for machine in machines]

    LOGS.mkdir(parents=True, exist_ok=True)
    stem = f"{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}"
    own_console = LOGS / f"{stem}.console"
    qemu_log = LOGS / f"{stem}.qemu"
    consoles = each_node(console or own_console)
    for path in consoles:
        path.write_bytes(b"")
    unwanted = each_node(own_console)

    try:
        failure = None
        try:
            with vm.boot(machines, name or vm.unique_name(), consoles[0],
                         qemu_log) as guests:
                for guest, own_rules in zip(guests, rules):
                    for rule in own_rules:
                        guest.adapter.add_fault(rule)
                yield guests
                for guest in guests:
                    guest.link.call("sync")
                    report_idle_rules(guest)
        except VcxError as error:
            if not any(path.stat().st_size for path in consoles):
                for path in each_node(qemu_log):
                    path.unlink(missing_ok=True)
                raise
            failure = error
        for splat in filter(None, map(vm.first_splat, consoles)):
            if not allow_splat:
                failure = VcxError(f"the guest kernel reported \"{splat}\"")
        if failure:
            unwanted = []
            raise type(failure)(f"{failure}; the console log is "
                                + " and ".join(map(str, consoles)))
    finally:
        for machine, path in zip(machines, each_node(qemu_log)):
            report_qemu_log(path, label(machine))
        for path in unwanted:
            path.unlink(missing_ok=True)


def label(machine: Machine) -> str:
    return f"node {machine.node}: " if machine.nodes > 1 else ""


def report_idle_rules(guest: vm.Vm) -> None:
    if not guest.machine.has_adapter:
        return
    for adapter in guest.qmp.execute("query-vcx"):
        for fault in guest.qmp.execute("query-vcx-faults", id=adapter["id"]):
            if fault["fired"]:
                continue
            message = f"the rule '{fault['text']}' never fired"
            if guest.machine.mkey_cache == "warm" and any(
                    f"cmd={name}" in fault["text"] for name in KEY_COMMANDS):
                message += ("; a warm cache sends no CREATE_MKEY, so try "
                            "--mkey-cache cold or off")
            note(label(guest.machine) + message)


def report_qemu_log(log: Path, prefix: str) -> None:
    """Pass on what QEMU said, such as the guest's mistakes."""
    if not log.exists():
        return
    with log.open(errors="replace") as lines:
        for number, line in enumerate(lines):
            if number == QEMU_LINES_SHOWN:
                note(f"{prefix}QEMU said more, in {log}")
                return
            note(f"{prefix}QEMU: {line.rstrip().removeprefix('vcx: ')}")
    log.unlink()
