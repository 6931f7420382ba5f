# SPDX-License-Identifier: GPL-2.0-or-later
"""Save what a guest was doing when its command timed out."""

import contextlib
import itertools
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from ..common.control import Adapter
from ..common.errors import VcxError, printable
from ..common.tables import TABLES
from . import hostfiles
from .guest import Vm
from .streams import interject

# Short, because the guest may be hung.
TASKS_DEADLINE = 30
# A million keys would put off the end of the run for a minute.
MOST_ROWS = 20000
MOST_WAITS = 20


def functions(adapter: Adapter) -> Iterator[tuple[str, Adapter]]:
    """Yield the PF and each running VF, with the start of a line about it."""
    yield "", adapter
    for row in adapter.query("functions", filter="state=running"):
        if "vf" in row:
            yield f"VF {row['vf']}: ", adapter.of_vf(row["vf"])


def waits(guest: Vm) -> Iterator[str]:
    for each in guest.qmp.execute("query-vcx"):
        adapter = Adapter(guest.qmp.execute, each["id"])
        which = f"{adapter.id}: " if guest.machine.adapters > 1 else ""
        for name, part in functions(adapter):
            for qp in part.rows("qps", filter="wait.cause=*"):
                yield (f"{which}{name}QP {qp['number']:#x}: "
                       f"{qp['wait']['reason']}")


def report_waits(guest: Vm, say: Callable[[str], None] = interject) -> None:
    """Say what QPs are waiting for, which is often why time ran out."""
    with contextlib.suppress(VcxError):
        lines = waits(guest)
        for line in itertools.islice(lines, MOST_WAITS):
            say(guest.machine.label + printable(line))
        if next(lines, None):
            say(f"{guest.machine.label}more QPs wait")


def sections(guest: Vm) -> Iterator[tuple[str, str]]:
    try:
        tasks = guest.link.call("tasks", TASKS_DEADLINE)
    except VcxError as error:
        tasks = str(error)
    yield "blocked tasks", tasks if isinstance(tasks, str) else "malformed"

    for each in guest.qmp.execute("query-vcx"):
        adapter = Adapter(guest.qmp.execute, each["id"])
        for (name, part), (topic, table) in itertools.product(
                functions(adapter), TABLES.items()):
            rows = part.rows(topic)
            text = "\n".join(table.lines(rows, MOST_ROWS))
            yield (f"{adapter.id}: {name}{topic}",
                   text + ("\nand more" if next(rows, None) else ""))


def write(guest: Vm, beside: Path) -> Path:
    path = beside.with_name(f"{beside.name}.state")
    try:
        with open(hostfiles.create(path, guest.machine.exposed), "w",
                  errors="replace") as file:
            try:
                for title, text in sections(guest):
                    print(f"== {title}\n{text}\n", file=file)
            except VcxError as error:
                print(error, file=file)
    except OSError as error:
        raise hostfiles.cannot_write(path, error) from None
    return path


def save(guest: Vm, spare: Path) -> Path:
    """Write beside the console log or, failing that, beside spare."""
    console = guest.console.path
    if console != spare and os.path.isfile(console) \
            and not os.path.islink(console):
        with contextlib.suppress(VcxError):
            return write(guest, console)
    return write(guest, spare)


def save_all(guests: Sequence[Vm], spares: Sequence[Path]) -> str:
    """Return what to tell the user.  It stays a time-out if this fails."""
    try:
        return "the guest's state is in " + " and ".join(
            str(save(guest, spare)) for guest, spare in zip(guests, spares))
    except VcxError as error:
        return str(error)
