# SPDX-License-Identifier: GPL-2.0-or-later
"""The files that a guest boots from, and the QEMU that boots it.

They come from the build folder, unless `vcx prepare` has left copies.
"""

import dataclasses
import os
from collections.abc import Collection
from pathlib import Path

from ..common.errors import VcxError
from . import host, ingredients, layers, own_kernel, project, stamps
from .ingredients import LIBRARIES
from .kernel import DEBUG_KERNELS, debug_kernel, has_debug_kernel
from .keys import has_own_qemu, prepared
from .paths import (BUILD, INSTALLED_QEMU, IS_BUNDLE, IS_INSTALLED, KERNELS,
                    QEMU, initramfs_of)
from .util import is_offline, not_bundled, output


@dataclasses.dataclass(frozen=True)
class System:
    kernel: Path
    initramfs: Path
    root: Path
    # The list of what is in root.
    packages: Path


def qemu_program() -> Path:
    if IS_INSTALLED and not has_own_qemu():
        return INSTALLED_QEMU.resolve()
    folder = prepared("qemu")
    return folder / QEMU.name if folder else QEMU


def virtiofsd_folder() -> Path:
    return prepared("virtiofsd") or ingredients.virtiofsd()


def debian_program(name: str, *loader_options: str) -> list[str]:
    """The words that run virtiofsd or setpriv on Debian 13's libraries."""
    folder = virtiofsd_folder()
    # The folder's own name could have a colon.
    return [str(folder / LIBRARIES / "ld-linux-x86-64.so.2"), "--library-path",
            f"$ORIGIN/../../{LIBRARIES}", *loader_options, str(folder / name)]


def lack_of_virtiofs(kernel: str) -> str | None:
    """Say why a kernel cannot mount what virtiofsd serves, if it cannot."""
    return (None if kernel in KERNELS
            else own_kernel.OwnKernel(Path(kernel)).lack_of_virtiofs())


def copies_in(folder: Path) -> System:
    return System(*(folder / field.name
                    for field in dataclasses.fields(System)))


def find(kernel: str, driver: str = "vcx") -> System:
    """The kernel is one of KERNELS, or the path of a build folder."""
    if kernel in KERNELS and (folder := prepared(kernel)):
        return copies_in(folder)
    return as_built(kernel, driver)


def as_built(kernel: str, driver: str = "vcx") -> System:
    root = ingredients.ROOTS.get(kernel, ingredients.guest_root)()
    if kernel in DEBUG_KERNELS:
        image, initramfs = debug_kernel(kernel).image, initramfs_of(kernel)
    elif kernel in KERNELS:
        image, initramfs = root.kernel, initramfs_of(kernel)
    else:
        own = own_kernel.OwnKernel(Path(kernel))
        image, initramfs = own.tree / own_kernel.IMAGE, own.initramfs(driver)
    return System(image, initramfs, root.image, root.folder / "packages")


def disks(system: System, kernel: str,
          packages: Collection[str]) -> list[Path]:
    """The root, and then each layer that lies over it."""
    found = [system.root]
    if packages:
        found.append(layers.of_packages(packages, system.root,
                                        system.packages))
    if kernel not in KERNELS:
        found.append(own_kernel.OwnKernel(Path(kernel)).layer)
    return found


def symbols(kernel: str) -> Path | None:
    if kernel not in KERNELS:
        return Path(kernel, "vmlinux")
    # Prepared copies can have come without the tree.
    return (debug_kernel(kernel).tree / "vmlinux"
            if kernel in DEBUG_KERNELS and has_debug_kernel(kernel) else None)


def update(kernel: str, drivers: Collection[str]) -> None:
    own = None if kernel in KERNELS else own_kernel.OwnKernel(Path(kernel))
    if own:
        own.check(drivers)
    parts = [] if not own and prepared(kernel) else [
        KERNELS.get(kernel, "programs")]
    program = qemu_program()
    if program == QEMU:
        parts.append("qemu")
    elif "not found" in output(["ldd", program]):
        host.install(host.QEMU_LIBRARIES)

    if parts and not stamps.are_current(parts):
        if is_offline():
            # Here their absence is one line, and not ninja's report.
            find(kernel)
        project.build(parts)
    if parts:
        project.hold_build_folder()
    if program == QEMU:
        # Its firmware is a set of links into this.
        ingredients.qemu_tools()
    virtiofsd_folder()
    if own:
        own.update(drivers, [path for path in (BUILD / "images").iterdir()
                             if path.is_file() and os.access(path, os.X_OK)])


def provide(kernel: str, packages: Collection[str] = (),
            drivers: Collection[str] = ()) -> None:
    """Build whatever is missing or stale."""
    if not IS_BUNDLE:
        update(kernel, drivers)
    elif kernel not in KERNELS:
        raise VcxError("a bundle cannot build modules for a kernel of your "
                       "own; use a checkout")
    elif not prepared(kernel):
        raise not_bundled(f"--kernel {kernel}")
    if packages:
        files = find(kernel)
        layers.of_packages(packages, files.root, files.packages)
