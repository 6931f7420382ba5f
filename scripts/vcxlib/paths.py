# SPDX-License-Identifier: GPL-2.0-or-later
"""Where vcx keeps things on the host."""

import hashlib
import os
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
DRIVER = SOURCE / "guest-driver"
IMAGES = SOURCE / "images"
CACHE = Path(os.environ.get("XDG_CACHE_HOME")
             or Path.home() / ".cache").absolute() / "vcx"
LOGS = CACHE / "logs"


def build_folder() -> Path:
    if chosen := os.environ.get("VCX_BUILD_DIR"):
        return Path(chosen).absolute()
    # QEMU refuses to be built under a path with a space or a colon.
    if os.access(SOURCE, os.W_OK) and not set(str(SOURCE)) & set(" :"):
        return SOURCE / "build"
    return CACHE / f"build-{hashlib.sha256(bytes(SOURCE)).hexdigest()[:12]}"


BUILD = build_folder()
QEMU_TREE = BUILD / "qemu-tree"
QEMU_BUILD = BUILD / "qemu"
QEMU = QEMU_BUILD / "qemu-system-x86_64"
INITRAMFS = BUILD / "images/initramfs.cpio"
DEBUG_INITRAMFS = BUILD / "images/debug-initramfs.cpio"
NEWEST_INITRAMFS = BUILD / "images/newest-initramfs.cpio"
