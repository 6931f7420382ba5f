# SPDX-License-Identifier: GPL-2.0-or-later
"""Where vcx keeps things on the host."""

import hashlib
import os
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[3]
DRIVER = SOURCE / "guest-driver"
IMAGES = SOURCE / "images"
LIBRARY = SOURCE / "scripts/vcxlib"
# The folders of it that vcx-ib-dkms ships, and those that a guest gets.
REAL_HOST_CODE = [LIBRARY / "common", LIBRARY / "realhost"]
GUEST_CODE = [*REAL_HOST_CODE, LIBRARY / "agent"]
# A container's user may have no home, and then the ~ stays unexpanded.
CACHE = Path(os.environ.get("XDG_CACHE_HOME")
             or os.path.expanduser("~/.cache").removeprefix("~")
             ).absolute() / "vcx"
LOGS = CACHE / "logs"
SAVED = CACHE / "saved"
PREPARED = CACHE / "prepared"
# `meson install` makes this link.
INSTALLED_QEMU = SOURCE / "installed-qemu"
IS_INSTALLED = INSTALLED_QEMU.exists()
# A bundle is an installed vcx that holds, here, what others have to build.
BUNDLED = SOURCE / "bundled"
IS_BUNDLE = BUNDLED.exists()


def build_folder() -> Path:
    if chosen := os.environ.get("VCX_BUILD_DIR"):
        return Path(chosen).absolute()
    # A build folder records where it is, and where its source is.
    identity = f"{SOURCE}\n{CACHE}"
    if IS_INSTALLED:
        # ninja would miss an upgrade, whose files can have any date.
        identity += f"\n{INSTALLED_QEMU.lstat().st_ctime_ns}"
    # QEMU refuses to be built under a path with a space or a colon.
    elif os.access(SOURCE, os.W_OK) and not set(str(SOURCE)) & set(" :"):
        return SOURCE / "build"
    digest = hashlib.sha256(os.fsencode(identity)).hexdigest()
    return CACHE / f"build-{digest[:12]}"


BUILD = build_folder()
QEMU_BUILD = BUILD / "qemu"
QEMU = QEMU_BUILD / "qemu-system-x86_64"
INITRAMFS = BUILD / "images/initramfs.cpio"
# Each kernel that has a name, and the part of the build that boots it.
KERNELS = {"stock": "guest",
           **{name: f"{name}-guest"
              for name in ("debug", "oldest", "newest", "newest-debug")}}


def initramfs_of(kernel: str) -> Path:
    return (INITRAMFS if kernel == "stock"
            else BUILD / f"images/{kernel}-initramfs.cpio")
