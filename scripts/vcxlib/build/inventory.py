# SPDX-License-Identifier: GPL-2.0-or-later
"""What the cache holds, and which of that is of no more use."""

import contextlib
import dataclasses
import re
import subprocess
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from . import usage
from .paths import CACHE, LOGS, PREPARED, SAVED
from .util import open_lock, try_lock

DAY = 24 * 3600
# A file whose name is none of these is not ours, and is left alone.
FINISHED = re.compile(r"(.+)-[0-9a-f]{12}")
UNFINISHED = re.compile(r"[\w-]+\.partial(-[0-9a-f]+|\.partial)*")
DOWNLOADS = re.compile(r"apt(-\w+-\w+)?")
SAVED_GUEST = re.compile(r"[0-9a-f]{12}-[0-9a-f]{12}|tmp\w{8}")
LOG = re.compile(r"\d{8}-\d{6}-(\d+)\..*")


@dataclasses.dataclass
class Entry:
    path: Path
    kind: str
    what: str
    used: float
    # Why `vcx cache prune` removes it, if it does.
    reason: str | None = None

    @property
    def recipe(self) -> tuple[Path, str]:
        """What its other versions have in common with it."""
        return self.path.parent, self.path.name.rpartition("-")[0]


def children(folder: Path) -> list[Path]:
    """A guest that shares the cache could leave a link to anywhere."""
    is_ours = folder == CACHE or not folder.is_symlink()
    return sorted(folder.iterdir()) if is_ours and folder.is_dir() else []


def classify(path: Path) -> Entry | None:
    used, what = usage.last_use(path)
    if path.parent == SAVED:
        if not SAVED_GUEST.fullmatch(path.name):
            return None
        booted = time.time() - time.clock_gettime(time.CLOCK_BOOTTIME)
        return Entry(path, "saved", "a saved guest", used,
                     "from before a reboot" if used < booted else None)
    if path.parent == LOGS:
        is_log = LOG.fullmatch(path.name)
        return Entry(path, "log", "a log of a run", used) if is_log else None
    if path.suffix == ".lock":
        return None
    if UNFINISHED.fullmatch(path.name):
        return Entry(path, "unfinished", "unfinished work", used, "unfinished")
    if FINISHED.fullmatch(path.name):
        return Entry(path, "prepared" if path.parent == PREPARED else "built",
                     what, used)
    if DOWNLOADS.fullmatch(path.name):
        return Entry(path, "downloads", what, used, "downloads")
    return None


def supersedes(newer: Entry, older: Entry) -> bool:
    if newer.recipe != older.recipe or newer.used <= older.used:
        return False
    # Only its description says which source a build is of.
    if older.recipe[1] == "build":
        return older.what == newer.what != ""
    # Each kernel's system needs its own layer for the same packages.
    return older.recipe[1] != "packages"


def entries(days: float) -> list[Entry]:
    """What has not been used for that many days counts as unused."""
    found = []
    for folder in CACHE, PREPARED, SAVED, LOGS:
        for path in children(folder):
            # Another vcx may be removing it.
            with contextlib.suppress(FileNotFoundError):
                if entry := classify(path):
                    found.append(entry)
    versioned = [each for each in found if each.kind in ("built", "prepared")]
    for entry in versioned:
        if any(supersedes(other, entry) for other in versioned):
            entry.reason = "superseded"
    for entry in found:
        if not entry.reason and time.time() - entry.used > days * DAY:
            entry.reason = "unused"
    return found


def sizes(wanted: Sequence[Entry]) -> list[int]:
    """In bytes.  A file that two entries share counts for the first."""
    trees = [each.path for each in wanted if each.path.is_dir()]
    # Its status is ignored: a running build removes files under it.
    listing = subprocess.run(
        ["du", "-sk", *(each.relative_to(CACHE) for each in trees)], cwd=CACHE,
        capture_output=True, text=True, errors="surrogateescape",
        check=False).stdout if trees else ""
    kibibytes = {CACHE / name: int(size) for size, name
                 in re.findall(r"^(\d+)\t(.*)", listing, re.M)}

    def size_of(path: Path) -> int:
        with contextlib.suppress(FileNotFoundError):
            return kibibytes.get(path, path.lstat().st_blocks // 2) << 10
        return 0

    return [size_of(each.path) for each in wanted]


@contextlib.contextmanager
def claiming(entry: Entry) -> Iterator[bool]:
    """Yield whether no running vcx needs the entry, and keep it that way."""
    path = entry.path
    if entry.kind == "saved":
        # A run that has opened it keeps it.
        yield True
    elif log := entry.kind == "log" and LOG.fullmatch(path.name):
        yield not Path("/proc", log[1]).exists()
    else:
        # Whoever fills a partial folder or updates apt's lists has this lock.
        maker = path.with_name(path.name.partition(".partial")[0])
        with contextlib.ExitStack() as stack:
            locks = [] if entry.kind == "unfinished" else [
                stack.enter_context(usage.open_mark(path))]
            if entry.kind in ("unfinished", "downloads"):
                locks.append(stack.enter_context(open_lock(maker)))
            yield all(map(try_lock, locks))
