# SPDX-License-Identifier: GPL-2.0-or-later
"""`vcx prepare`: fill a cache that CI can save and restore anywhere."""

import functools
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

from ..build.cache import cached
from ..build.copies import copy_qemu, copy_system, require_usual_qemu
from ..build.graft import BUNDLED_FIRMWARE
from ..build.keys import source_key
from ..build.paths import IS_BUNDLE, IS_INSTALLED, PREPARED
from ..build.system import find, provide, virtiofsd_folder


def prepare(kernel: str, packages: Sequence[str]) -> None:
    """Leave in PREPARED all that a run with these options needs."""
    require_usual_qemu()
    provide(kernel, packages)
    if IS_BUNDLE:
        return
    copiers: dict[str, Callable[[Path], object]] = {
        kernel: functools.partial(copy_system, find(kernel)),
        "virtiofsd": functools.partial(shutil.copytree, virtiofsd_folder(),
                                       symlinks=True, dirs_exist_ok=True)}
    if not IS_INSTALLED:
        copiers["qemu"] = lambda folder: copy_qemu(folder,
                                                   folder / BUNDLED_FIRMWARE)
    for name, copy in copiers.items():
        cached(f"{PREPARED.name}/{name}", [source_key()], f"a copy of {name}",
               copy, downloads=False)
