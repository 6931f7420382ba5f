# SPDX-License-Identifier: GPL-2.0-or-later
"""`vcx prepare`: copies that name no path and no date, and so can move."""

import functools
import os
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

from ..build import graft
from ..build.cache import cached
from ..build.keys import has_own_qemu, source_key
from ..build.paths import BUILD, IS_INSTALLED, PREPARED, QEMU, QEMU_BUILD
from ..build.system import System, copies_in, find, provide, virtiofsd_folder
from ..common.errors import VcxError


def copy_qemu(folder: Path) -> None:
    shutil.copy(QEMU, folder)
    (folder / graft.BUNDLED_FIRMWARE).mkdir(parents=True)
    for name in graft.FIRMWARE:
        blob = Path(graft.BUNDLED_FIRMWARE, Path(name).name)
        shutil.copyfile(QEMU_BUILD / blob, folder / blob)


def copy_system(system: System, folder: Path) -> None:
    copies = copies_in(folder)
    for name in "kernel", "initramfs", "packages":
        shutil.copyfile(getattr(system, name), getattr(copies, name))
    try:
        # It is large, and never changes.
        os.link(system.root, copies.root)
    except OSError:
        shutil.copyfile(system.root, copies.root)


def prepare(kernel: str, packages: Sequence[str]) -> None:
    """Leave in PREPARED all that a run with these options needs."""
    if has_own_qemu():
        raise VcxError(f"{BUILD} has options for QEMU, which are no part of "
                       "the cache's key; clear them, or set VCX_BUILD_DIR")
    provide(kernel, packages)
    copiers: dict[str, Callable[[Path], object]] = {
        kernel: functools.partial(copy_system, find(kernel)),
        "virtiofsd": functools.partial(shutil.copytree, virtiofsd_folder(),
                                       symlinks=True, dirs_exist_ok=True)}
    if not IS_INSTALLED:
        copiers["qemu"] = copy_qemu
    for name, copy in copiers.items():
        cached(f"{PREPARED.name}/{name}", [source_key()], f"a copy of {name}",
               copy, downloads=False)
