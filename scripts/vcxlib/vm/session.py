# SPDX-License-Identifier: GPL-2.0-or-later
"""A whole run: build, check the options, boot, and report on the logs."""

import contextlib
import os
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..build import system
from ..build.paths import LOGS
from ..common.errors import VcxError, VcxTimeout, note, unknown
from . import hazards, launch, qemu, registry, state, virtiofs
from .guest import Vm
from .logs import LINES_KEPT, Console, Log, Logs
from .machine import Machine, node_file

KEY_COMMANDS = ("CREATE_MKEY", "any")
# Several times what the usual run logs.
ROOM_FOR_LOGS = 256 << 10


def assign_rules(machines: Sequence[Machine],
                 rules: Sequence[str]) -> list[list[str]]:
    """Check rules and properties, and return each node's rules."""
    adapters = [each.node for each in machines if each.has_adapter]
    judge = max(machines, key=lambda machine: machine.has_adapter)
    assigned: list[list[str]] = [[] for _ in machines]
    for text, rule in zip(rules, qemu.check(judge, rules)):
        for node in [rule["node"]] if "node" in rule else adapters:
            if node not in adapters:
                raise unknown("node with an adapter", str(node),
                              map(str, adapters))
            assigned[node].append(text)
    return assigned


def build_for(machines: Sequence[Machine]) -> None:
    system.provide(machines[0].kernel, machines[0].packages,
                   {machine.driver for machine in machines})


def log_folder() -> Path:
    """Return the cache directory, unless it is full or read-only."""
    try:
        LOGS.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=LOGS) as probe:
            os.posix_fallocate(probe.fileno(), 0, ROOM_FOR_LOGS)
    except OSError:
        return registry.folder()
    return LOGS


def new_stem() -> str:
    """Return the common prefix of the paths of a session's logs."""
    return f"{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}"


@contextlib.contextmanager
def session(machines: Sequence[Machine], *, faults: Sequence[str] = (),
            name: str | None = None, console: Path | None = None,
            allow_splat: bool = False, stem: str | None = None,
            logs: Logs | None = None,
            report: hazards.Report | None = None) -> Iterator[list[Vm]]:
    """Yield ready guests.  Errors name the console logs, which then stay."""
    build_for(machines)
    rules = assign_rules(machines, faults)
    if machines[0].exposed and (reason := virtiofs.obstacle(machines[0])):
        note(f"shares use 9p, which is less like a local disk, since {reason}")

    def each_node(path: Path) -> list[Path]:
        return [node_file(path, machine.node) for machine in machines]

    folder = log_folder()
    stem = stem or new_stem()
    own_console = folder / f"{stem}.console"
    qemu_log = folder / f"{stem}.qemu"
    unwanted = each_node(own_console)
    logs = logs or Logs()
    report = report or hazards.Report()

    try:
        failure = None
        try:
            with (launch.boot(machines, name or launch.unique_name(),
                              console or own_console, qemu_log,
                              logs) as guests,
                  report.watching(guests, logs.qemus)):
                for guest, own_rules in zip(guests, rules):
                    for rule in own_rules:
                        guest.add_fault(rule)
                try:
                    yield guests
                except VcxTimeout as error:
                    for guest in guests:
                        state.report_waits(guest)
                    saved = state.save_all(guests, each_node(own_console))
                    raise VcxTimeout(f"{error}; {saved}") from None
                for guest in guests:
                    guest.link.call("sync")
                    report_idle_rules(guest)
        except VcxError as error:
            if not any(each.size for each in logs.consoles):
                # QEMU did not start, and the error says why.
                logs.qemus.clear()
                unwanted += each_node(qemu_log)
                raise
            failure = error
        splat = first_splat(machines, logs)
        if splat and not allow_splat:
            also = f"; {failure}" if isinstance(failure, VcxTimeout) else ""
            failure = VcxError(splat + also)
        lost = next(filter(None, (log.failure for log in logs)), None)
        if failure:
            unwanted = []
            raise type(failure)(
                f"{failure}; " + (f"{lost}; " if lost else "")
                + "the console log is "
                + " and ".join(str(log.path) for log in logs.consoles))
        if lost:
            raise lost
    finally:
        for machine, kernel, log in zip(machines, logs.consoles, logs.qemus):
            report.add_logged(machine, log)
            report_console(kernel, machine.label)
            report_qemu_log(log, machine.label)
        for path in unwanted:
            remove(path)


def describe_splat(line: str) -> str:
    return f"the guest kernel reported \"{line}\""


def describe_starvation(victim: str) -> str:
    return (f"the guest ran out of memory and killed '{victim}'; --memory "
            "gives it more")


def first_splat(machines: Sequence[Machine], logs: Logs) -> str | None:
    return next((machine.label + describe_splat(log.splat)
                 for machine, log in zip(machines, logs.consoles)
                 if log.splat), None)


def remove(path: Path) -> None:
    # A guest that shares the cache may have put anything in its place.
    with contextlib.suppress(OSError):
        path.unlink()


def report_idle_rules(guest: Vm) -> None:
    if not guest.machine.has_adapter:
        return
    for adapter in guest.qmp.execute("query-vcx"):
        for fault in guest.qmp.execute("query-vcx-faults", id=adapter["id"]):
            node = guest.machine.node
            if fault["fired"] or fault["rule"].get("node", node) != node:
                continue
            message = f"the rule '{fault['text']}' never fired"
            if guest.machine.mkey_cache == "warm" and any(
                    f"cmd={name}" in fault["text"] for name in KEY_COMMANDS):
                message += ("; a warm cache sends no CREATE_MKEY, so try "
                            "--mkey-cache cold or off")
            note(guest.machine.label_of(adapter["id"]) + message)


def report_console(console: Console, prefix: str) -> None:
    if console.starved:
        note(prefix + describe_starvation(console.starved))
    if console.cut:
        note(f"{prefix}the console log was cut at {console.limit >> 20} MiB")


def report_qemu_log(log: Log, prefix: str) -> None:
    """Pass on what QEMU said, such as the guest's mistakes."""
    for line in log.first_lines:
        note(f"{prefix}QEMU: {line.removeprefix('vcx: ')}")
    if log.lines > LINES_KEPT:
        note(f"{prefix}QEMU said more, in {log.path}")
    elif log.path:
        remove(log.path)
