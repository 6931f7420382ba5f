# SPDX-License-Identifier: GPL-2.0-or-later
"""Copies of what a build has made that name no path, and so can move."""

import os
import shutil
from pathlib import Path

from ..common.errors import VcxError
from . import graft
from .keys import has_own_qemu
from .paths import BUILD, QEMU, QEMU_BUILD
from .system import System, copies_in


def require_usual_qemu() -> None:
    if has_own_qemu():
        raise VcxError(f"{BUILD} has options for QEMU, which 'vcx prepare' "
                       "cannot use; clear them, or set VCX_BUILD_DIR")


def copy_qemu(folder: Path, firmware: Path) -> None:
    shutil.copy(QEMU, folder)
    firmware.mkdir(parents=True)
    for name in graft.FIRMWARE:
        blob = QEMU_BUILD / graft.BUNDLED_FIRMWARE / Path(name).name
        shutil.copyfile(blob, firmware / blob.name)


def copy_system(system: System, folder: Path) -> None:
    copies = copies_in(folder)
    for name in "kernel", "initramfs", "packages":
        shutil.copyfile(getattr(system, name), getattr(copies, name))
    try:
        # It is large, and never changes.
        os.link(system.root, copies.root)
    except OSError:
        shutil.copyfile(system.root, copies.root)
