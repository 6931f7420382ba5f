# SPDX-License-Identifier: GPL-2.0-or-later
"""What commands find around them: shares, accounts, limits and the root."""

import os
import resource
from pathlib import Path

from .rdma import run

PR_CAPBSET_DROP = 24
CAP_IPC_LOCK = 14


def load_9p() -> None:
    # The host's root need not have modprobe.
    if not Path("/sys/bus/virtio/drivers/9pnet_virtio").exists() \
            or "\t9p\n" not in Path("/proc/filesystems").read_text():
        run("modprobe", "-a", "9pnet_virtio", "9p")


def enter_host() -> None:
    """After this the agent cannot import anything more."""
    load_9p()
    run("/opt/vcx/enter-host")


def mount_share(tag: str, path: str, read_only: bool) -> None:
    os.makedirs(path, exist_ok=True)
    load_9p()
    # A buffered write to a full disk would be lost without an error.
    run("mount", "-t", "9p", "-o", "trans=virtio,version=9p2000.L,"
        "msize=512000,cache=mmap,access=client,"
        + ("ro" if read_only else "rw,directio"), tag, path)


def add_user(name: str, uid: int, gid: int) -> str:
    """Give a user of the host an account, and return its home."""
    # Not in /home, which may be a share.
    home = Path("/run/home", name)
    home.mkdir(parents=True, exist_ok=True)
    os.chown(home, uid, gid)
    for file, line in (("passwd", f"{name}:x:{uid}:{gid}::{home}:/bin/bash"),
                       ("group", f"{name}:x:{gid}:")):
        path = Path("/etc", file)
        path.write_text(f"{line}\n{path.read_text()}")
    return str(home)


def set_memlock(size: int) -> None:
    """Commands inherit it."""
    resource.setrlimit(resource.RLIMIT_MEMLOCK, (size, size))


def limit_memlock(size: int) -> None:
    """Set a limit that holds for the commands of root too."""
    # Here, since it would slow every boot.
    import ctypes

    set_memlock(size)
    libc = ctypes.CDLL(None, use_errno=True)
    if libc.prctl(PR_CAPBSET_DROP, ctypes.c_ulong(CAP_IPC_LOCK)):
        raise OSError(ctypes.get_errno(), "cannot drop CAP_IPC_LOCK")
