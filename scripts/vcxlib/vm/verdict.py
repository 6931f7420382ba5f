# SPDX-License-Identifier: GPL-2.0-or-later
"""Attribute splats and hazards to the `vcx exec` that was running."""

import contextlib
from collections.abc import Callable, Iterator, Sequence

from ..common.errors import VcxError, VcxTimeout
from . import hazards
from .guest import Vm
from .logs import LINES_KEPT, Logs, Recent
from .session import describe_splat, describe_starvation


class Period:
    """Follows the logs of all nodes from now on."""

    def __init__(self, guests: Sequence[Vm], logs: Logs) -> None:
        self._guests, self._logs = guests, logs
        logs.catch_up()
        self._marks = {recent: recent.count
                       for console, qemu in zip(logs.consoles, logs.qemus)
                       for recent in (console.splats, console.victims,
                                      qemu.remarks)}

    def _news(self, recent: Recent) -> list[str]:
        return recent.since(self._marks[recent])

    def splat(self) -> str | None:
        self._logs.catch_up()
        return next((f"{guest.machine.label}{describe_splat(line)}; the "
                     f"console log is {guest.console.path}"
                     for guest in self._guests
                     for line in self._news(guest.console.splats)), None)

    def remarks(self) -> Iterator[str]:
        self._logs.catch_up()
        for guest, qemu in zip(self._guests, self._logs.qemus):
            label = guest.machine.label
            for victim in self._news(guest.console.victims)[:1]:
                yield label + describe_starvation(victim)
            lines = self._news(qemu.remarks)
            for line in lines[:LINES_KEPT]:
                yield f"{label}QEMU: {line.removeprefix('vcx: ')}"
            if len(lines) > LINES_KEPT:
                yield f"{label}QEMU said more, in {qemu.path}"


class Verdict(contextlib.ExitStack):
    """Reports what `vcx run` would, but only for events from now on."""

    def __init__(self, guests: Sequence[Vm], logs: Logs,
                 say: Callable[[str], None], allow_splat: bool) -> None:
        super().__init__()
        self._say, self._allow_splat = say, allow_splat
        self._period = Period(guests, logs)
        self._hazards = hazards.Report(say)
        self._hazards.overlook_earlier(guests)
        self.enter_context(self._hazards.watching(guests, logs.qemus))

    def status(self, commands: int, late: VcxTimeout | None = None) -> int:
        """Raise on a splat, which takes precedence over any other result."""
        self.close()
        for remark in self._period.remarks():
            self._say(remark)
        if not self._allow_splat and (splat := self._period.splat()):
            raise VcxError(splat + (f"; {late}" if late else ""))
        if late:
            self._say(str(late))
            return late.status
        return self._hazards.status(commands)
