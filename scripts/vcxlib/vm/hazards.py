# SPDX-License-Identifier: GPL-2.0-or-later
"""`--check`: a line for each hazard that an adapter finds.

QMP has the findings and their counts.  QEMU's log tells when to ask, and
is all that remains of them if QEMU has gone.
"""

import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence

from ..common.control import Adapter
from ..common.errors import EXIT_HAZARD, VcxError, VcxTimeout, printable
from ..common.tables import Row
from .guest import Vm
from .logs import QemuLog
from .machine import Machine
from .streams import interject

LOOK_INTERVAL = 1
# This much of a hazard's text identifies it, and survives in QEMU's log.
TELLING_LENGTH = 512

Identity = tuple[int, str, int, int]


def findings(guest: Vm) -> Iterator[tuple[Identity, Row]]:
    for adapter in guest.checked:
        rows = Adapter(guest.qmp.execute, adapter).query("hazards")
        guest.owners.add_to(adapter, rows)
        for row in rows:
            node = guest.machine.node
            yield (node, adapter, row["number"], row["time"]), row


class Report:
    """What has been found in a run, however many boots that takes."""

    def __init__(self, say: Callable[[str], None] = interject,
                 only_at_end: bool = False) -> None:
        self._say = say
        self._interval = None if only_at_end else LOOK_INTERVAL
        self._found = False
        self._said: set[tuple[int, str, str, str]] = set()
        self._saying = threading.Lock()
        self._earlier: dict[Identity, int] = {}

    def overlook_earlier(self, guests: Sequence[Vm]) -> None:
        """Count only what happens from now on, repeats included."""
        self._earlier = {identity: row["count"] for guest in guests
                         for identity, row in findings(guest)}

    def status(self, commands: int) -> int:
        """A failure of the command takes precedence over a hazard."""
        return commands or (EXIT_HAZARD if self._found else 0)

    @contextlib.contextmanager
    def watching(self, guests: Sequence[Vm],
                 logs: Sequence[QemuLog]) -> Iterator[None]:
        """Report as they come, and at the end unless the run has broken."""
        self._said.clear()
        checked = [pair for pair in zip(guests, logs) if pair[0].checked]
        ended = threading.Event()

        def conclude() -> None:
            ended.set()
            for guest, _ in checked:
                self._ask(guest, is_final=True)

        for guest, log in checked:
            threading.Thread(target=self._follow, args=[guest, log, ended],
                             daemon=True).start()
        try:
            yield
        except VcxTimeout:
            with contextlib.suppress(VcxError):
                conclude()
            raise
        else:
            conclude()
        finally:
            ended.set()

    def add_logged(self, machine: Machine, log: QemuLog) -> None:
        """Report hazards that reached QEMU's log after our last query."""
        for name, explanation in log.hazards:
            self._add(machine, name, explanation, [])

    def _follow(self, guest: Vm, log: QemuLog, ended: threading.Event) -> None:
        seen = 0
        # Once the guest has gone, the main thread reports it.
        with contextlib.suppress(VcxError):
            while not ended.wait(self._interval):
                if seen < log.hazard_count:
                    seen = log.hazard_count
                    self._ask(guest, is_final=False)

    def _ask(self, guest: Vm, is_final: bool) -> None:
        for identity, row in findings(guest):
            if count := row["count"] - self._earlier.get(identity, 0):
                remarks = [row["owner"]] if "owner" in row else []
                if count > 1:
                    remarks.append(f"{count} times"
                                   + ("" if is_final else " so far"))
                self._add(guest.machine, row["id"],
                          printable(row["explanation"]), remarks, identity[1])

    def _add(self, machine: Machine, name: str, explanation: str,
             remarks: Sequence[str], adapter: str = "") -> None:
        """The log does not say which adapter has found it."""
        label = machine.label_of(adapter) if adapter else machine.label
        key = (machine.node, name, explanation[:TELLING_LENGTH])
        with self._saying:
            if (*key, adapter) not in self._said:
                self._said |= {(*key, adapter), (*key, "")}
                self._found = True
                self._say(f"hazard {name}: {label}{explanation}"
                          + (f" ({'; '.join(remarks)})" if remarks else ""))
