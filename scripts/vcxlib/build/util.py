# SPDX-License-Identifier: GPL-2.0-or-later
"""Commands, locks and files, as build steps need them."""

import contextlib
import fcntl
import os
import shlex
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import BinaryIO

from ..common.errors import LONGEST_QUOTE, VcxError, note, printable

Command = Sequence[str | Path]
# A variable, so that it reaches the steps that ninja runs.
OFFLINE = "VCX_OFFLINE"
LOCK_POLL_INTERVAL = 0.2


def is_offline() -> bool:
    return os.environ.get(OFFLINE) == "1"


def require_network(what: str) -> None:
    if is_offline():
        raise VcxError(f"--offline forbids downloading {what}; first run "
                       "'vcx prepare', or this command, without it")


def not_bundled(option: str) -> VcxError:
    return VcxError(f"this bundle was made without {option}; make one with "
                    f"'vcx prepare --bundle FILE {option}' in a checkout")


def call(command: Command, *, cwd: Path | None = None,
         env: Mapping[str, str] | None = None) -> None:
    """Run a command with its output on standard error."""
    status = subprocess.call(command, cwd=cwd, env=env, stdout=sys.stderr,
                             stdin=subprocess.DEVNULL)
    if status:
        raise VcxError(f"{Path(command[0]).name} failed with status {status}")


def output(command: Command, *, cwd: Path | None = None,
           env: Mapping[str, str] | None = None) -> str:
    """Run a command and return its output, showing it only on failure."""
    done = subprocess.run(command, cwd=cwd, env=env, text=True, check=False,
                          stdin=subprocess.DEVNULL, capture_output=True,
                          errors="surrogateescape")
    if done.returncode:
        sys.stderr.write(done.stdout + done.stderr)
        raise VcxError(f"{Path(command[0]).name} failed with status "
                       f"{done.returncode}")
    return done.stdout


def open_lock(path: Path) -> BinaryIO:
    path.parent.mkdir(parents=True, exist_ok=True)
    # A guest may share this folder, and have left a link or a pipe.
    flags = os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW | os.O_NONBLOCK
    return open(os.open(f"{path}.lock", flags, 0o666), "rb", 0)


def try_lock(lock: BinaryIO | int) -> bool:
    """Take a lock if it is free, and say whether it was."""
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def acquire(lock: int, job: str,
            is_needless: Callable[[], bool] = lambda: False) -> bool:
    """Take a lock for a job, unless that becomes needless during the wait.

    The holder describes itself in the file, so that others can say whom they
    are waiting for.
    """
    announced = None
    while not try_lock(lock):
        if is_needless():
            return False
        holder = os.pread(lock, LONGEST_QUOTE, 0).partition(b"\n")[0]
        if holder != announced:
            announced = holder
            note(f"waiting for another vcx before {job}: "
                 + (printable(os.fsdecode(holder)) or "its job is unknown"))
        time.sleep(LOCK_POLL_INTERVAL)
    command = shlex.join([Path(sys.argv[0]).name, *sys.argv[1:]])
    # Ignore a full disk, since the job itself may need no space.
    with contextlib.suppress(OSError):
        os.pwrite(lock, os.fsencode(
            f"process {os.getpid()} is {job}, as '{command[:80]}'\n"), 0)
    return True


@contextlib.contextmanager
def locked(path: Path, job: str | None = None) -> Iterator[None]:
    """Lock path against other vcx processes.  Name a job if it is long."""
    with open_lock(path) as lock:
        if job:
            acquire(lock.fileno(), job)
        else:
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def holds(path: Path, text: str) -> bool:
    return path.is_file() and path.read_text() == text


def write_if_changed(path: Path, text: str) -> None:
    """Replace path, never writing through it should it be a link."""
    if path.is_symlink() or not holds(path, text):
        partial = path.with_name(path.name + ".partial")
        partial.write_text(text)
        partial.replace(path)


def link(path: Path, target: Path) -> None:
    """Make path a symbolic link to target."""
    if path.is_symlink() and path.readlink() == target:
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.symlink_to(target)


def walk(top: Path) -> Iterator[Path]:
    """Yield the files below top, apart from hidden folders and bytecode."""
    for folder, folders, files in os.walk(top):
        here = Path(folder)
        folders[:] = sorted(name for name in folders if name != "__pycache__"
                            and not name.startswith("."))
        yield from (here / name for name in folders
                    if (here / name).is_symlink())
        yield from (here / name for name in sorted(files))


def mirror(source: Path, copy: Path) -> None:
    """Give copy a link to each file of source that it lacks.

    A build can then add and replace files without touching source.
    """
    for path in list(walk(copy)):
        if not path.exists():
            path.unlink()
    for path in walk(source):
        twin = copy / path.relative_to(source)
        if not os.path.lexists(twin):
            link(twin, path)


def write_depfile(target: Path, *tops: Path) -> None:
    """Tell ninja that target depends on all that is, or will be, in tops."""
    write_inputs(target, [path for top in tops for path in walk(top)])


def write_inputs(target: Path, files: Sequence[Path]) -> None:
    # A folder's time stamp shows a new file.  Python's would show __pycache__
    # too, and a new module comes with an edit to one that imports it.
    inputs = sorted({*files, *(path.parent for path in files
                               if path.suffix != ".py")})
    words = (str(path).replace("$", "$$").replace(" ", "\\ ")
             .replace("#", "\\#") for path in inputs)
    Path(f"{target}.d").write_text(f"{target}: {' '.join(words)}\n")
