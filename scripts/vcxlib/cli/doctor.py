# SPDX-License-Identifier: GPL-2.0-or-later
"""`vcx doctor`: what this host lacks.  It changes and downloads nothing."""

import os
import platform
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

from ..build import host, mirrors, system
from ..build.keys import prepared
from ..build.paths import CACHE, IS_BUNDLE, IS_INSTALLED, QEMU
from ..common.errors import VcxError
from ..common.parser import describe
from ..vm import virtiofs
from ..vm.command_line import kvm_works
from ..vm.machine import Machine

OK, NOTE, LACKS = "ok", "note", "lacks"
Verdict = tuple[str, str]

HOST_PROVIDER = Path("/etc/libibverbs.d/mlx5.driver")
GIB = 1 << 30
# For a first build, and for a guest of the default size.
LEAST_DISK = 4 * GIB
LEAST_MEMORY = 3 * GIB


def succeeds(*command: str) -> bool:
    return bool(shutil.which(command[0])) and not subprocess.call(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL)


def is_prepared() -> bool:
    return bool(prepared("stock")) and system.qemu_program() != QEMU


def check_system() -> Verdict:
    if IS_BUNDLE:
        return OK, f"Linux {platform.release()}, with a bundle"
    if not host.can_build():
        return LACKS, host.UNFIT
    release = platform.freedesktop_os_release()
    return OK, f"{release['PRETTY_NAME']} on {platform.machine()}"


def check_packages() -> Verdict:
    if IS_BUNDLE:
        return OK, "a bundle needs none"
    if is_prepared():
        has_libraries = succeeds(str(system.qemu_program()), "--version")
        needed = [] if has_libraries else host.QEMU_LIBRARIES
    else:
        needed = [*(host.GUEST_PACKAGES if IS_INSTALLED
                    else host.BUILD_PACKAGES), *host.first_download_packages()]
    if not (needed and (names := " ".join(host.missing(needed)))):
        return OK, "all are installed"
    if not os.geteuid() or shutil.which("sudo"):
        return NOTE, f"vcx will install {names}"
    return LACKS, f"as root, run: apt-get install {names}"


def check_mirror() -> Verdict:
    if is_prepared():
        return OK, "not needed, since the guest is prepared"
    # Its address may hold a password, so that is not shown.
    if os.environ.get("VCX_MIRROR"):
        return OK, "from VCX_MIRROR"
    if not host.has_apt():
        return LACKS, "the host has no apt"
    if mirrors.host_mirror():
        return OK, "from apt's sources"
    if mirrors.DEBOOTSTRAP.exists():
        # It raises an error if debootstrap names none.
        mirrors.default_mirror()
    return OK, "debootstrap's default, as apt's sources name none of Debian"


def check_cache() -> Verdict:
    nearest = next(path for path in (CACHE, *CACHE.parents) if path.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        return (NOTE if IS_BUNDLE else LACKS,
                f"{nearest} cannot be written; set XDG_CACHE_HOME")
    free = shutil.disk_usage(nearest).free
    room = f"{CACHE} has {free / GIB:.1f} GiB free"
    if free >= LEAST_DISK or is_prepared():
        return OK, room
    return (NOTE if any(CACHE.glob("guest-*")) else LACKS,
            f"{room}; a first build takes {LEAST_DISK // GIB}")


def check_memory() -> Verdict:
    size = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    if size < LEAST_MEMORY:
        return NOTE, f"{size / GIB:.1f} GiB; give guests less, with --memory"
    return OK, f"{size / GIB:.1f} GiB"


def check_namespaces() -> Verdict:
    if IS_BUNDLE:
        return OK, "not needed"
    # What scripts/in-root will try, unless it has yet to be installed.
    probe = (["bwrap", "--ro-bind", "/", "/", "--dev", "/dev"]
             if shutil.which("bwrap") else ["unshare", "-r", "--mount"])
    if succeeds(*probe, "true"):
        return OK, "allowed"
    return NOTE, "denied; builds will use fakechroot instead"


def check_shares() -> Verdict:
    if reason := virtiofs.obstacle(Machine()):
        return NOTE, f"they will use 9p, since {reason}"
    return OK, "virtiofsd from Debian 13, confined by Landlock"


def check_kvm() -> Verdict:
    if kvm_works():
        return OK, "usable"
    return NOTE, "no vmx or svm, or no access to /dev/kvm; guests run on TCG"


def check_provider() -> Verdict:
    if HOST_PROVIDER.exists():
        return OK, "the host has libmlx5"
    return NOTE, "for RDMA it needs the host's package ibverbs-providers"


CHECKS: dict[str, Callable[[], Verdict]] = {
    "system": check_system, "packages": check_packages,
    "mirror": check_mirror, "cache": check_cache, "memory": check_memory,
    "user namespaces": check_namespaces, "shares": check_shares,
    "KVM": check_kvm, "--root host": check_provider}


def doctor() -> int:
    """Return 1 if vcx cannot run here as the host is."""
    status = 0
    for name, check in CHECKS.items():
        try:
            verdict, detail = check()
        except (VcxError, OSError) as error:
            verdict, detail = LACKS, describe(error)
        print(f"{verdict:<6} {name}: {detail}")
        status |= verdict == LACKS
    return status
