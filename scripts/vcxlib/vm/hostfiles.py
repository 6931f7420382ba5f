# SPDX-License-Identifier: GPL-2.0-or-later
"""Safely open host paths that lead through a guest-writable directory.

A guest, of this run or an earlier one, may have left a link or a device where
we are about to write.
"""

import contextlib
import errno
import itertools
import os
import stat
from collections.abc import Sequence
from pathlib import Path

from ..common.errors import VcxError

MOST_LINKS = 40
WRITE = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NOCTTY


def resolve(path: Path, exposed: Sequence[Path]) -> Path:
    """Follow links, but none that leads out of a writable share."""
    here, rest = Path("/"), list(path.absolute().parts)
    links: list[Path] = []
    # Links in /proc, as behind /dev/stdout, are magic links, not paths.
    while rest and here != Path("/proc"):
        step = Path(os.path.normpath(here / rest.pop(0).replace("//", "/")))
        if not step.is_symlink():
            here = step
            continue
        links.append(step)
        if len(links) > MOST_LINKS:
            raise VcxError(f"{path}: {os.strerror(errno.ELOOP)}")
        rest[:0] = step.readlink().parts
    for link, folder in itertools.product(links, exposed):
        if link.is_relative_to(folder) and not here.is_relative_to(folder):
            raise VcxError(f"{link} is a link out of a shared directory, "
                           "which a guest may have made; remove it, or name "
                           "its target")
    return here.joinpath(*rest)


def create(path: Path, exposed: Sequence[Path]) -> int:
    """Create or truncate path, and return a descriptor for writing."""
    try:
        real = resolve(path, exposed)
        if any(real.is_relative_to(folder) for folder in exposed):
            return create_exposed(real)
        return os.open(real, WRITE, 0o666)
    except OSError as error:
        raise cannot_write(path, error) from None


def create_exposed(path: Path) -> int:
    """Follow no link at all: a running guest can make one at any moment."""
    with contextlib.ExitStack() as stack:
        def hold(name: str, folder: int | None) -> int:
            fd = os.open(name, os.O_PATH | os.O_NOFOLLOW, dir_fd=folder)
            stack.callback(os.close, fd)
            return fd

        folder = None
        for name in path.parent.parts:
            folder = hold(name, folder)
        with contextlib.suppress(FileExistsError):
            return os.open(path.name, WRITE | os.O_EXCL, 0o666, dir_fd=folder)
        found = hold(path.name, folder)
        if stat.S_IFMT(os.fstat(found).st_mode) not in (stat.S_IFREG,
                                                        stat.S_IFIFO):
            raise VcxError(f"{path} is in a shared directory, and is neither "
                           "a file nor a pipe")
        # A pipe that nobody reads must fail, not keep us waiting.
        fd = os.open(f"/proc/self/fd/{found}", WRITE | os.O_NONBLOCK)
        os.set_blocking(fd, True)
        return fd


def cannot_write(what: Path | str, error: OSError) -> VcxError:
    return VcxError(f"cannot write {what}: {error.strerror}")
