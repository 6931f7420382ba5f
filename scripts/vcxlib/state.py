# SPDX-License-Identifier: GPL-2.0-or-later
"""What a guest was doing when its time ran out."""

from collections.abc import Iterator
from pathlib import Path

from .errors import VcxError
from .tables import TABLES
from .vm import Vm

# The guest may well be past answering.
TASKS_DEADLINE = 30


def sections(guest: Vm) -> Iterator[tuple[str, str]]:
    try:
        tasks = str(guest.link.call("tasks", TASKS_DEADLINE))
    except VcxError as error:
        tasks = str(error)
    yield "blocked tasks", tasks

    for adapter in guest.qmp.execute("query-vcx"):
        for topic, table in TABLES.items():
            yield f"{adapter['id']}: {topic}", table(guest.qmp.execute(
                f"query-vcx-{topic}", id=adapter["id"]))


def save(guest: Vm, spare: Path) -> Path:
    """Write beside the console log or, if that is no file, beside spare."""
    beside = guest.console if guest.console.is_file() else spare
    path = beside.with_name(f"{beside.name}.state")
    with path.open("w", errors="replace") as file:
        try:
            for title, text in sections(guest):
                print(f"== {title}\n{text}\n", file=file)
        except VcxError as error:
            print(error, file=file)
    return path
