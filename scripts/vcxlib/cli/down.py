# SPDX-License-Identifier: GPL-2.0-or-later
"""`vcx ps` and `vcx down`, which work from the keepers' record files alone."""

import contextlib
import datetime
import json
import os
import select
import signal
import time
from argparse import Namespace

from ..common.errors import VcxError, note, printable
from ..common.tables import Row, table
from ..vm import records, registry

HEADING = ["NAME", "STATE", "NODES", "PID", "AGE", "FOLDER"]
# The first signal lets the guests flush their data; the second does not.
SIGNALS = [signal.SIGTERM, signal.SIGTERM, signal.SIGKILL]
PATIENCE = 30
POLL_INTERVAL = 0.02


def listing() -> list[Row]:
    rows: list[Row] = [
        {"name": each.name, "state": each.state, "nodes": each.nodes,
         "pid": each.pid, "started": each.started, "folder": each.folder,
         **({"reason": each.fate} if each.state == "dead" else {})}
        for each in records.read_all()]
    kept = {row["name"] for row in rows if row["state"] != "dead"}
    with registry.names_locked():
        return rows + [{"name": name, "state": "run", "nodes": len(nodes)}
                       for name, nodes in registry.running().items()
                       if name not in kept]


def cells(row: Row) -> list[str]:
    age = "-"
    if row.get("pid") is not None:
        with contextlib.suppress(OverflowError):
            age = str(datetime.timedelta(
                seconds=max(0, int(time.time()) - row["started"])))
    return [row["name"], row["state"], row["nodes"], row.get("pid") or "-",
            age, printable(row.get("folder") or "-")]


def ps(options: Namespace) -> None:
    rows = listing()
    print(json.dumps(rows) if options.json
          else table(HEADING, map(cells, rows)))


def stop(record: records.Record) -> None:
    if record.pid is None:
        return
    if record.pid <= 0:
        raise VcxError(f"'{record.name}' was started in another PID "
                       "namespace; run 'vcx down' there")
    with contextlib.suppress(ProcessLookupError), \
            open(os.pidfd_open(record.pid), "rb", buffering=0) as keeper:
        # The PID may have been reused before we opened it.
        if not (now := records.read(record.name)) or now.pid != record.pid:
            return
        for number in SIGNALS:
            signal.pidfd_send_signal(keeper.fileno(), number)
            signal.pidfd_send_signal(keeper.fileno(), signal.SIGCONT)
            if select.select([keeper], [], [], PATIENCE)[0]:
                return
        raise VcxError(f"process {record.pid}, the launcher of "
                       f"'{record.name}', does not exit")


def await_orphans(name: str) -> None:
    """The QEMUs of a killed keeper take a moment to exit too."""
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        with registry.names_locked():
            now = records.read(name)
            if not now or now.ending or now.state != "dead" \
                    or name not in registry.running():
                return
        time.sleep(POLL_INTERVAL)


def take_down(record: records.Record) -> None:
    stop(record)
    await_orphans(record.name)
    with registry.names_locked():
        # Another `vcx down`, and then a `vcx up`, may have run meanwhile.
        if not (now := records.read(record.name)) or now.state != "dead":
            return
        lines = records.notes(now.name)
        records.clear(now)
    for line in lines if now.ending else [*lines, now.fate]:
        note(line)


def down(options: Namespace) -> None:
    """Succeed if the guests are gone, even if they already were."""
    chosen = (records.read_all() if options.all
              else list(filter(None, [records.choose(options.name)])))
    if not chosen:
        note("no guest is up")
    for record in chosen:
        take_down(record)
