# SPDX-License-Identifier: GPL-2.0-or-later
"""What each entry of the cache is, when it was used, and whether it is in use.

A file beside the entry says all three: by its text, by its time stamp, and by
a shared lock that each user of the entry holds until its process ends.
"""

import contextlib
import fcntl
import os
import shutil
from pathlib import Path
from typing import BinaryIO

from ..common.errors import LONGEST_QUOTE, printable
from .util import open_lock

_held: dict[Path, BinaryIO] = {}


def open_mark(entry: Path) -> BinaryIO:
    return open_lock(entry.with_name(f"{entry.name}.use"))


def mark_of(entry: Path) -> Path:
    return entry.with_name(f"{entry.name}.use.lock")


def hold(entry: Path, what: str) -> bool:
    """Keep an entry from being pruned, and return whether it exists."""
    # A cache that is full or read-only is still good to run from.
    with contextlib.suppress(OSError):
        if entry not in _held and entry.exists():
            mark = open_mark(entry)
            fcntl.flock(mark, fcntl.LOCK_SH)
            if entry.exists():
                _held[entry] = mark
                os.pwrite(mark.fileno(), os.fsencode(f"{what}\n"), 0)
    return entry.exists()


def hold_across_exec() -> None:
    for mark in _held.values():
        os.set_inheritable(mark.fileno(), True)


def last_use(entry: Path) -> tuple[float, str]:
    """Return the time, and what the entry is if that is on record."""
    with contextlib.suppress(OSError):
        fd = os.open(mark_of(entry),
                     os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        with open(fd, "rb", 0) as mark:
            what = os.pread(fd, LONGEST_QUOTE, 0).partition(b"\n")[0]
            if what:
                return (os.fstat(mark.fileno()).st_mtime,
                        printable(os.fsdecode(what)))
    return entry.lstat().st_mtime, ""


def remove(entry: Path) -> None:
    """An interrupted removal must not leave a part under the entry's name."""
    if entry.is_symlink() or not entry.is_dir():
        entry.unlink(missing_ok=True)
    else:
        shutil.rmtree(entry.rename(
            entry.with_name(f"{entry.name}.partial-{os.getpid()}")))
    mark_of(entry).unlink(missing_ok=True)
