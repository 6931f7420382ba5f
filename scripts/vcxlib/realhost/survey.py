# SPDX-License-Identifier: GPL-2.0-or-later
"""vcx survey: record how an adapter behaves.  docs/survey.md has the format.

Only what is named here gets into the record, so that no identifier can.
"""

import json
import os
import resource
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .. import VERSION
from ..common.errors import VcxError, note, unknown
from . import capabilities, report, tools
from .port import NEEDS_SUBNET, Port

PROGRAM = "vcx-survey"
# The first gives the card's identity.
NEED_NO_LINK = ["limits", "capabilities", "extensions", "paging",
                "counter-names", "inline-limit", "registration-times"]
CORRECT_WRITE = "write-correct"
MOST_GIDS_TRIED = 4
# The longest probe waits out a time-out of minutes.
PROBE_DEADLINE = 600
PATIENCE = 30
PROGRESS_INTERVAL = 15
AMPLE_MEMLOCK = 128 << 20
STANDARD_OUTPUT = Path("-")

Record = dict[str, Any]


class Prober:
    """Each probe has a process, so that one's failure spoils no other."""

    def __init__(self, program: Path, port: Port) -> None:
        self._program, self._port = program, port

    def names(self) -> list[str]:
        return tools.run(self._program, "--list").split()

    def report(self, probe: str, gid: int) -> Record:
        record: Record = json.loads(tools.run(
            self._program, "-d", self._port.device.name,
            "-i", str(self._port.number), "-g", str(gid), "-w", str(PATIENCE),
            probe, timeout=PROBE_DEADLINE))
        return record

    def run(self, probe: str, gid: int) -> Record:
        try:
            fields: Record = self.report(probe, gid)["probes"][probe]
        except tools.ToolError as error:
            # udev may have named the device after its GUID.
            return {"skipped": report.anonymous(str(error).replace(
                self._port.device.name, "the device"))}
        return fields


def find_gid(prober: Prober, port: Port) -> int:
    """Find a GID that works; without one every probe would time out."""
    if not port.is_active:
        raise VcxError(f"the port is {port.state}, not ACTIVE; " + (
            NEEDS_SUBNET if port.is_infiniband else "bring its link up"))
    problem = "the port has no GID"
    for gid in port.gids()[:MOST_GIDS_TRIED]:
        fields = prober.run(CORRECT_WRITE, gid)
        if fields.get("status") == 0:
            return gid
        problem = fields.get("skipped") or (
            f"a correct WRITE has the status {fields.get('status')}")
    raise VcxError(f"{problem}; see that 'ulimit -l' is ample" + (
        "" if port.is_infiniband
        else ", and that the interface has an IP address"))


def raise_memlock() -> int:
    """Raise this process's memlock limit as far as its hard limit."""
    _, most = resource.getrlimit(resource.RLIMIT_MEMLOCK)
    resource.setrlimit(resource.RLIMIT_MEMLOCK, (most, most))
    if os.geteuid() and 0 <= most < AMPLE_MEMLOCK:
        note(f"you may lock only {most >> 10} KiB of memory, so some probes "
             "will be skipped; root can run them all")
    return most


def host_section(memlock: int) -> Record:
    system = os.uname()
    return {"vcx": VERSION, "system": report.system_name(),
            "kernel": system.release, "machine": system.machine,
            "page_size": resource.getpagesize(),
            "packages": report.package_versions(), "root": not os.geteuid(),
            "memlock": "unlimited" if memlock < 0 else memlock}


def pages_section(port: Port) -> Record:
    try:
        return capabilities.read(port)
    except VcxError as error:
        note(f"the capability pages cannot be read: {error}")
        return {"skipped": str(error)}


def choose_probes(prober: Prober, only: Sequence[str]) -> list[str]:
    names = prober.names()
    for name in only:
        if name not in names:
            raise unknown("probe", name, names)
    return [name for name in names if name in only or not only]


def run_probes(prober: Prober, names: Sequence[str], gid: int) -> Record:
    probes, last_word = {}, time.monotonic()
    for done, name in enumerate(names):
        if time.monotonic() > last_word + PROGRESS_INTERVAL:
            note(f"{done} of {len(names)} probes are done")
            last_word = time.monotonic()
        probes[name] = prober.run(name, gid)
    return probes


def take(port: Port, program: Path, only: Sequence[str]) -> Record:
    prober = Prober(program, port)
    names = choose_probes(prober, only)
    note(f"surveying {port.describe()} under {port.driver}; Ctrl-C is safe")
    memlock = raise_memlock()
    record = prober.report(NEED_NO_LINK[0], 0)
    del record["probes"]
    record |= {"driver": port.driver, "link_layer": port.link_layer,
               "port_state": port.state,
               "rate": tools.read(port.path / "rate"),
               "board_id": tools.read(port.device / "board_id"),
               "host": host_section(memlock),
               "capability_pages": pages_section(port)}

    gid, skipped = 0, {}
    if need_link := [name for name in names if name not in NEED_NO_LINK]:
        try:
            gid = find_gid(prober, port)
            record["gid_type"] = port.gid_type(gid)
        except VcxError as error:
            note(f"no probe that sends anything can run: {error}")
            skipped = dict.fromkeys(need_link, {"skipped": str(error)})
    record["probes"] = run_probes(
        prober, [name for name in names if name not in skipped], gid) | skipped
    return record


def require_creatable(path: Path) -> None:
    """Fail before the work, yet leave no empty file if that is cut short."""
    if path != STANDARD_OUTPUT:
        path.touch(exist_ok=False)
        path.unlink()


def save(text: str, path: Path) -> None:
    if path == STANDARD_OUTPUT:
        sys.stdout.write(text)
        return
    # Root must not write through a link that another user has planted.
    file = path.open("x")
    try:
        with file:
            file.write(text)
    except OSError as error:
        path.unlink()
        raise OSError(error.errno, error.strerror, str(path)) from None
    note(f"the survey is in {path}")


def run(port: Port, program: Path, only: Sequence[str], path: Path | None,
        prints: bool) -> None:
    paths = [STANDARD_OUTPUT] if prints else []
    if path not in paths and (path or not prints):
        paths.insert(0, path or Path(
            time.strftime("vcx-survey-%Y%m%d-%H%M%S.json")))
    require_creatable(paths[0])
    record = take(port, program, only)
    skipped = sum("skipped" in each for each in record["probes"].values())
    note(f"{len(record['probes']) - skipped} probes ran, and {skipped} were "
         "skipped")
    for each in paths:
        save(json.dumps(record, indent=2) + "\n", each)
