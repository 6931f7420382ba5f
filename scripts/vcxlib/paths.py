# SPDX-License-Identifier: GPL-2.0-or-later
"""Where vcx keeps things on the host."""

import os
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
IMAGES = SOURCE / "images"
CACHE = Path(os.environ.get("XDG_CACHE_HOME")
             or Path.home() / ".cache").absolute() / "vcx"
LOGS = CACHE / "logs"

BUILD = Path(os.environ.get("VCX_BUILD_DIR") or SOURCE / "build").absolute()
QEMU_TREE = BUILD / "qemu-tree"
QEMU_BUILD = BUILD / "qemu"
QEMU = QEMU_BUILD / "qemu-system-x86_64"
INITRAMFS = BUILD / "images/initramfs.cpio"
