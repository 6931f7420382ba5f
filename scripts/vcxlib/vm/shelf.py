# SPDX-License-Identifier: GPL-2.0-or-later
"""Where saved guests are kept, and which one fits a machine.

A file is named SETTINGS-BUILD, after two hashes.  It gets that name once it
is whole and never changes after, so runs share it without a lock.
"""

import contextlib
import dataclasses
import os
import re
import shutil
import stat
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from ..build import system
from ..build.cache import digest_of
from ..build.paths import BUILD, KERNELS, SAVED
from . import snapshot
from .command_line import accelerator
from .machine import Machine, Share

# Room for all the guests of `vcx test`, which would else evict each other.
MOST_BYTES = 12 << 30
# What a save leaves of the disk, for the run that follows it.
SPARE_BYTES = 1 << 30
# These have all their state in QEMU's stream, and none on the host.
SELF_CONTAINED = re.compile(r"(-device (intel-iommu|pcie-root-port|vcx)"
                            r"|-netdev hubport)(,|$)")
HOST_CPU = re.compile(r"^(?:model name|flags)\s*:.*", re.MULTILINE)


def can_resume(machine: Machine) -> bool:
    """Not if the user watches the boot, or adds state that vcx cannot see."""
    options, values = machine.qemu_args[::2], machine.qemu_args[1::2]
    return (len(options) == len(values)
            and all(SELF_CONTAINED.match(f"{option} {value}")
                    for option, value in zip(options, values))
            and machine.kernel in KERNELS
            and not (machine.fresh_boot or machine.gdb or machine.pcap
                     or machine.slirp))


def settings_of(machine: Machine, file_system: str) -> list[str]:
    """All settings, except those that only take effect after the save."""
    shape = dataclasses.replace(
        machine, memlock=None, nodes=min(machine.nodes, 2),
        subnet_manager=machine.subnet_manager if machine.managing else "",
        addresses=machine.addresses[machine.node:machine.node + 1],
        bridges=["" for _ in machine.bridges],
        shares=[Share(Path()) for _ in machine.shares],
        device=dict(sorted(machine.device.items())),
        packages=sorted(set(machine.packages)),
        accel=accelerator(machine.accel),
        memory=str(machine.memory_bytes))
    # Or two checkouts would take each other's guests for stale ones.
    return [repr(shape), file_system, str(BUILD)]


def build_of(machine: Machine) -> list[str]:
    files = system.find(machine.kernel, machine.driver)
    paths = [system.qemu_program(), files.kernel, files.initramfs,
             *system.disks(files, machine.kernel, machine.packages),
             # They choose QEMU's arguments, and what the agent does.
             *sorted(Path(__file__).parent.glob("*.py"))]
    first_cpu = Path("/proc/cpuinfo").read_text().partition("\n\n")[0]
    return [*(f"{each.st_ino} {each.st_size} {each.st_mtime_ns}"
              for each in map(os.stat, paths)),
            *HOST_CPU.findall(first_cpu),
            # The guest has measured the TSC's rate, which a boot can change.
            Path("/proc/sys/kernel/random/boot_id").read_text()]


def place_of(machine: Machine, file_system: str) -> Path:
    return SAVED / (f"{digest_of(settings_of(machine, file_system))}-"
                    f"{digest_of(build_of(machine))}")


def take(place: Path) -> BinaryIO | None:
    """Open a saved guest, if there is one, and note that it was used."""
    try:
        # A guest may share this folder, and have left a link or a pipe.
        fd = os.open(place, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except OSError:
        discard(place)
        return None
    if not stat.S_ISREG(os.fstat(fd).st_mode):
        os.close(fd)
        discard(place)
        return None
    with contextlib.suppress(OSError):
        os.utime(fd)
    return open(fd, "rb")


def discard(place: Path) -> None:
    with contextlib.suppress(OSError):
        place.unlink()


def make_room(place: Path, size: int) -> bool:
    """Remove its older builds, and then what has been unused for longest."""
    settings = place.name.partition("-")[0]
    files = []
    for path in SAVED.iterdir():
        if path.name.startswith(settings) and path != place:
            discard(path)
        # Another run may be doing the same.
        with contextlib.suppress(FileNotFoundError):
            status = path.lstat()
            files.append((status.st_mtime_ns, status.st_size, path))
    held = sum(each for _, each, _ in files)
    room = min(MOST_BYTES, held + shutil.disk_usage(SAVED).free - SPARE_BYTES)
    if size > room:
        return False
    for _, each, path in sorted(files):
        if held + size > room:
            discard(path)
            held -= each
    return True


def nameless_file() -> BinaryIO:
    """A file that vanishes if vcx is killed, on most file systems."""
    try:
        return open(os.open(SAVED, os.O_WRONLY | os.O_TMPFILE, 0o600), "wb")
    except OSError:
        # If this one is left behind, it ages out like a saved guest.
        return tempfile.NamedTemporaryFile(dir=SAVED)  # type: ignore


@contextlib.contextmanager
def putting(place: Path, ram: int) -> Iterator[BinaryIO | None]:
    """Yield a file that is to get that name, or None if there is no room."""
    SAVED.mkdir(mode=0o700, parents=True, exist_ok=True)
    if SAVED.is_symlink() or not make_room(
            place, sum(map(len, snapshot.extents(ram)))):
        yield None
        return
    with nameless_file() as file:
        yield file
        folder = os.open(SAVED, os.O_PATH)
        try:
            # With a folder's descriptor, Python follows the link in /proc.
            os.link(f"/proc/self/fd/{file.fileno()}", place.name,
                    dst_dir_fd=folder)
        finally:
            os.close(folder)
    # Others may have saved theirs meanwhile.
    make_room(place, 0)
