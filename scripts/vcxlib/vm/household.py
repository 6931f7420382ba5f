# SPDX-License-Identifier: GPL-2.0-or-later
"""State that all `vcx exec` commands in the same guests share."""

import contextlib
import dataclasses
import pwd
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from .agent_link import portable
from .guest import Vm
from .logs import Logs
from .ssh import Logins
from .verdict import Period


@dataclasses.dataclass
class Household:
    guests: Sequence[Vm]
    logs: Logs
    # The common prefix of the paths of its files.
    stem: Path
    logins: Logins | None
    allow_splat: bool
    # Options of `vcx up` that are defaults for each `vcx exec`.
    env: dict[str, str]
    user: pwd.struct_passwd | None
    timeout: float | None
    node: int
    label: bool

    def __post_init__(self) -> None:
        self.is_ending = threading.Event()
        self._visits = 0
        self._counting = threading.Lock()
        self._idle = Period(self.guests, self.logs)

    def describe(self) -> dict[str, Any]:
        machine = self.guests[0].machine
        return {"hosts": machine.hosts, "node": self.node,
                "timeout": self.timeout, "label": self.label,
                "has_debugger": machine.gdb,
                "shares": [portable(path) for share in machine.shares
                           for path in (share.path, share.alias) if path]}

    @contextlib.contextmanager
    def visited(self, say: Callable[[str], None]) -> Iterator[None]:
        """Report a splat that happened while no command was running."""
        with self._counting:
            if not (self._visits or self.allow_splat) \
                    and (splat := self._idle.splat()):
                say(f"before this command, {splat}")
            self._visits += 1
        try:
            yield
        finally:
            with self._counting:
                self._visits -= 1
                self._idle = Period(self.guests, self.logs)
