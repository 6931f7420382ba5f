# SPDX-License-Identifier: GPL-2.0-or-later
"""Flush the guest's unwritten data before it powers off."""

import contextlib
import mmap
import os
import re
import subprocess
from pathlib import Path

SHARED_MAPPING = re.compile(rb"^0*([0-9a-f]+)-0*([0-9a-f]+) ...s ", re.M)
IN_MEMORY = {b"debugfs", b"devpts", b"devtmpfs", b"hugetlbfs", b"overlay",
             b"proc", b"ramfs", b"sysfs", b"tmpfs", b"tracefs"}
# Given up at the end.  If COMMAND has left no memory, the agent would
# otherwise spend minutes evicting its own code and reading it again.
reserve = mmap.mmap(-1, 8 << 20, mmap.MAP_PRIVATE | mmap.MAP_POPULATE)


def flush_mappings(process: Path) -> None:
    for start, end in SHARED_MAPPING.findall((process / "maps").read_bytes()):
        file = process / f"map_files/{start.decode()}-{end.decode()}"
        with contextlib.suppress(OSError):
            if file.is_file():
                with file.open("rb") as mapped:
                    os.fsync(mapped)


def unescape(path: bytes) -> bytes:
    return re.sub(rb"\\([0-7]{3})", lambda code: bytes([int(code[1], 8)]),
                  path)


def everything() -> None:
    """Unlike sync(2), this does not have the host sync the disk of a share."""
    reserve.close()
    # Of a share on virtiofs, the guest holds only pages that are mapped.
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            flush_mappings(process)
    mounts = [line.split(b" ")
              for line in Path("/proc/mounts").read_bytes().split(b"\n")[:-1]]
    if others := [unescape(path) for _, path, kind, options, *_ in mounts
                  if kind not in {*IN_MEMORY, b"virtiofs"}
                  and options.startswith(b"rw")]:
        subprocess.call(["sync", "--file-system", *others],
                        stderr=subprocess.DEVNULL)
