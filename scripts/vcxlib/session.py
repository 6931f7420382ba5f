# SPDX-License-Identifier: GPL-2.0-or-later
"""A guest as a user meets it: built, checked, booted, and accounted for."""

import contextlib
import os
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from . import qemu, vm
from .build import project
from .errors import VcxError, note
from .machine import Machine
from .paths import LOGS

QEMU_LINES_SHOWN = 20
KEY_COMMANDS = ("CREATE_MKEY", "any")


@contextlib.contextmanager
def session(machine: Machine, *, faults: Sequence[str] = (),
            name: str | None = None, console: Path | None = None,
            allow_splat: bool = False) -> Iterator[vm.Vm]:
    """Yield a ready guest.  Errors name the console log, which then stays."""
    project.build(project.DEBUG_BOOTABLE if machine.kernel == "debug"
                  else project.BOOTABLE)
    qemu.check(machine, faults)
    LOGS.mkdir(parents=True, exist_ok=True)
    stem = f"{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}"
    own_console = LOGS / f"{stem}.console"
    qemu_log = LOGS / f"{stem}.qemu"
    console = console or own_console
    console.write_bytes(b"")
    keep_console = False

    try:
        failure = None
        try:
            with vm.boot(machine, name or vm.unique_name(), console,
                         qemu_log) as guest:
                for rule in faults:
                    guest.adapter.add_fault(rule)
                yield guest
                guest.link.call("sync")
                report_idle_rules(guest)
        except VcxError as error:
            if not console.stat().st_size:
                qemu_log.unlink(missing_ok=True)
                raise
            failure = error
        if not allow_splat and (splat := vm.first_splat(console)):
            failure = VcxError(f"the guest kernel reported \"{splat}\"")
        if failure:
            keep_console = True
            raise type(failure)(f"{failure}; the console log is {console}")
    finally:
        report_qemu_log(qemu_log)
        if not keep_console:
            own_console.unlink(missing_ok=True)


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
            note(message)


def report_qemu_log(log: Path) -> None:
    """Pass on what QEMU said, such as the guest's mistakes."""
    if not log.exists():
        return
    with log.open(errors="replace") as lines:
        for number, line in enumerate(lines):
            if number == QEMU_LINES_SHOWN:
                note(f"QEMU said more, in {log}")
                return
            note(f"QEMU: {line.rstrip().removeprefix('vcx: ')}")
    log.unlink()
