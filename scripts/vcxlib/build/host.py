# SPDX-License-Identifier: GPL-2.0-or-later
"""The packages that vcx needs on the host."""

import os
import platform
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from ..common.errors import VcxError, note
from . import mirrors
from .paths import CACHE
from .util import call, is_offline, output, require_network

# scripts/with-python says the same where Python cannot start.
UNFIT = ("a checkout builds only on an x86-64 host with apt and Python 3.11 "
         "or later; use the bundle or a container (see docs/install.md)")

GUEST_PACKAGES = ["bubblewrap", "meson", "ninja-build", "xz-utils"]
QEMU_LIBRARIES = ["libdeflate-dev", "libglib2.0-dev", "libslirp-dev",
                  "zlib1g-dev"]
QEMU_PACKAGES = [*QEMU_LIBRARIES, "bzip2", "gcc", "libattr1-dev", "libc6-dev",
                 "make", "patch", "pkgconf", "python3-venv"]
# QEMU 11 installs its Python package, and Debian strips its .dtb files.
OTHER_QEMU_PACKAGES = ["device-tree-compiler", "python3-setuptools",
                       "python3-wheel"]
BUILD_PACKAGES = [*GUEST_PACKAGES, *QEMU_PACKAGES]
FIRMWARE_PACKAGES = ["ipxe-qemu", "qemu-system-data", "seabios"]
PACKAGED_QEMU_PACKAGES = [*QEMU_PACKAGES, *FIRMWARE_PACKAGES, "libaio-dev",
                          "libfdt-dev", "libpixman-1-dev", "libseccomp-dev"]
KERNEL_PACKAGES = ["bc", "bison", "ccache", "flex", "gcc", "kmod", "libc6-dev",
                   "libelf-dev", "libssl-dev", "make", "perl"]
# debian/control names these too.
PACKAGING_PACKAGES = ["build-essential", "debhelper", "dh-dkms", "dh-python"]
TEST_PACKAGES = ["cmake", "gdb", "ibverbs-providers", "iproute2",
                 "librdmacm-dev", "python3-pytest", "python3-pytest-xdist",
                 "tshark"]


def has_apt() -> bool:
    """Not by the command's name, which other systems give to wrappers."""
    return Path("/etc/debian_version").exists()


def can_build() -> bool:
    return has_apt() and platform.machine() == "x86_64"


def require_apt() -> None:
    if not has_apt():
        raise VcxError(UNFIT)


def download_packages() -> list[str]:
    """What it takes to reach Debian's archive."""
    require_apt()
    return mirrors.needs()


def first_download_packages() -> list[str]:
    """The same on a new host only, so that it asks for sudo once."""
    is_new = not (is_offline() or any(CACHE.glob("guest-*")))
    return download_packages() if is_new else []


def missing(packages: Sequence[str]) -> list[str]:
    require_apt()
    listing = subprocess.run(
        ["dpkg-query", "-W", "-f", "${Package} ${db:Status-Status}\n",
         *packages], capture_output=True, text=True, check=False).stdout
    return [name for name in dict.fromkeys(packages)
            if f"{name} installed" not in listing.splitlines()]


def install(packages: Sequence[str]) -> None:
    """Install whichever of packages the host lacks, saying so first."""
    wanted = missing(packages)
    if not wanted:
        return
    names = " ".join(wanted)
    require_network(f"the host's packages {names}")
    apt_get = ["env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq",
               "-o", "DPkg::Lock::Timeout=300"]
    note(f"installing these packages on the host: {names}")
    if os.geteuid():
        if not shutil.which("sudo") or subprocess.call(["sudo", "true"]):
            raise VcxError(f"as root, run: apt-get install {names}")
        apt_get.insert(0, "sudo")
    try:
        call([*apt_get, "update"])
    except VcxError:
        note("apt could not refresh every source; trying with what it has")
    output([*apt_get, "install", "-y", "--no-install-recommends", *wanted])
