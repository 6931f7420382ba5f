# SPDX-License-Identifier: GPL-2.0-or-later
"""A command's environment: shares, accounts, limits and the root."""

import functools
import os
import resource
from pathlib import Path

from .rdma import run

PR_CAPBSET_DROP = 24
CAP_IPC_LOCK = 14
MODULES = {"virtiofs": ["virtiofs"], "9p": ["9pnet_virtio", "9p"]}
# Without sync, a write to a full disk is lost with no error.  With directio
# in its place, appends overwrite each other.
NINEP_OPTIONS = ("trans=virtio,version=9p2000.L,msize=512000,access=client,"
                 "cache=mmap,sync")


@functools.cache
def load(file_system: str) -> None:
    run("modprobe", "-a", *MODULES[file_system])


def enter_host(file_system: str = "9p") -> None:
    """After this the agent cannot import anything more."""
    # The host's root need not have modprobe.
    load("9p")
    load(file_system)
    run("/opt/vcx/enter-host")


def mount_share(tag: str, path: str, read_only: bool,
                file_system: str = "9p") -> None:
    os.makedirs(path, exist_ok=True)
    load(file_system)
    options = "ro" if read_only else "rw"
    if file_system == "9p":
        options += f",{NINEP_OPTIONS}"
    run("mount", "-t", file_system, "-o", options, tag, path)


def add_alias(alias: str, path: str) -> None:
    """Make alias lead to path, as links do on the host."""
    # A share may hold the first of those links.
    place = Path(os.path.realpath(alias))
    if not place.exists():
        place.parent.mkdir(parents=True, exist_ok=True)
        place.symlink_to(path)
    elif not place.samefile(path):
        run("mount", "--rbind", path, str(place))


def add_user(name: str, uid: int, gid: int) -> str:
    """Give a user of the host an account, and return its home."""
    # Not in /home, which may be a share.
    home = Path("/run/home", name)
    home.mkdir(parents=True, exist_ok=True)
    os.chown(home, uid, gid)
    for file, line in (("passwd", f"{name}:x:{uid}:{gid}::{home}:/bin/bash"),
                       ("group", f"{name}:x:{gid}:")):
        path = Path("/etc", file)
        if line not in (text := path.read_text()).splitlines():
            # In one step, since other commands may be reading it.
            new = path.with_suffix(".vcx")
            new.write_text(f"{line}\n{text}")
            new.replace(path)
    return str(home)


def set_memlock(size: int) -> None:
    """Commands inherit it."""
    resource.setrlimit(resource.RLIMIT_MEMLOCK, (size, size))


def limit_memlock(size: int) -> None:
    """Set a limit that holds for the commands of root too."""
    # Imported here, since it would slow every boot.
    import ctypes

    set_memlock(size)
    libc = ctypes.CDLL(None, use_errno=True)
    if libc.prctl(PR_CAPBSET_DROP, ctypes.c_ulong(CAP_IPC_LOCK)):
        raise OSError(ctypes.get_errno(), "cannot drop CAP_IPC_LOCK")
