# SPDX-License-Identifier: GPL-2.0-or-later
"""The commands behind the targets in meson.build."""

import filecmp
import os
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

from ..common.errors import VcxError, note
from . import debs, graft, host, ingredients
from .ingredients import ROOTS
from .kernel import debug_kernel
from .paths import BUILD, DRIVER, GUEST_CODE, IMAGES, QEMU, SOURCE
from .util import call, mirror, write_depfile, write_if_changed

# With DEBUG, the driver logs the reasons for its refusals from the start.
STRICT = ["W=1", "KCFLAGS=-Werror -DDEBUG"]


def in_guest(*command: str | Path, sees: Sequence[Path] = (),
             kernel: str = "stock") -> None:
    call(ROOTS[kernel]().command(command, SOURCE, BUILD, *sees), cwd=BUILD)


def record_root(target: str, kernel: str) -> None:
    folder = ROOTS[kernel]().folder
    write_if_changed(Path(target),
                     f"{folder}\n{(folder / 'packages').read_text()}")


def record_debug_kernel(target: str, kernel: str) -> None:
    write_if_changed(Path(target), f"{debug_kernel(kernel).folder}\n")


def build_qemu(target: str, source: str, *options: str) -> None:
    graft.build(graft.SMALL, target, source, options)
    # So that whatever has been built can run offline.
    ingredients.virtiofsd()


def build_packaged_qemu(target: str, source: str, *options: str) -> None:
    host.install(host.PACKAGED_QEMU_PACKAGES)
    graft.build(graft.PACKAGED, QEMU.name, source, options)
    program = graft.PACKAGED.objects / QEMU.name
    if not (os.path.exists(target) and filecmp.cmp(program, target)):
        Path(target).unlink(missing_ok=True)
        shutil.copy2(program, target)


def kbuild_in(root: ingredients.Root, release: str, folder: Path,
              *options: str, target: str = "modules") -> None:
    """Build the driver in folder; Kbuild writes next to its sources."""
    mirror(DRIVER, folder)
    call(root.command(
        ["make", "-s", f"-j{os.cpu_count()}", "-C",
         f"/lib/modules/{release}/build", f"M={folder}", *STRICT,
         # Under fakechroot, Linux 7.3 does not recognise its own directory,
         # and would put the output there.
         f"MO={folder}",
         "CONFIG_DEBUG_INFO_BTF_MODULES=", *options, target],
        SOURCE, BUILD), cwd=BUILD)


def kbuild(folder: Path, *options: str, kernel: str = "stock") -> None:
    root = ROOTS[kernel]()
    kbuild_in(root, root.release, folder, *options)


def build_module(target: str) -> None:
    kbuild(BUILD / "module")
    shutil.copyfile(BUILD / "module/vcx_ib.ko", target)
    write_depfile(Path(target), DRIVER)
    note("built vcx_ib.ko")


def build_initramfs(target: str, *files: str) -> None:
    in_guest("sh", IMAGES / "make-initramfs", SOURCE, target, "/",
             *GUEST_CODE, *files)
    write_depfile(Path(target), IMAGES, *GUEST_CODE)


def build_other_initramfs(target: str, kernel: str, *programs: str) -> None:
    """Build the driver on the way."""
    folder = BUILD / f"{kernel}-module"
    kbuild(folder, kernel=kernel)
    in_guest("sh", IMAGES / "make-initramfs", SOURCE, target, "/",
             *GUEST_CODE, folder / "vcx_ib.ko", *programs, kernel=kernel)
    write_depfile(Path(target), DRIVER, IMAGES, *GUEST_CODE)


def build_debug_initramfs(target: str, name: str, *programs: str) -> None:
    """Build the driver and its KUnit modules on the way."""
    kernel = debug_kernel(name)
    folder = BUILD / f"{name}-module"
    mirror(DRIVER, folder)
    kernel.make(f"M={folder}", *STRICT, "VCX_TESTS=y", "modules")
    modules = [(folder / line).with_suffix(".ko") for line in
               (folder / "modules.order").read_text().splitlines()]
    in_guest("sh", IMAGES / "make-initramfs", SOURCE, target, kernel.modules,
             kernel.modules / "lib/modules", *GUEST_CODE, *modules, *programs,
             sees=[kernel.modules])
    write_depfile(Path(target), DRIVER, IMAGES, *GUEST_CODE)


STEPS: dict[str, Callable[..., None]] = {
    "deb": debs.build,
    "debug-initramfs": build_debug_initramfs,
    "debug-kernel": record_debug_kernel,
    "in-guest": in_guest,
    "initramfs": build_initramfs,
    "module": build_module,
    "other-initramfs": build_other_initramfs,
    "packaged-qemu": build_packaged_qemu,
    "qemu": build_qemu,
    "root": record_root,
}


def main(argv: Sequence[str]) -> int:
    try:
        STEPS[argv[0]](*argv[1:])
    except VcxError as error:
        note(str(error))
        return 1
    except KeyboardInterrupt:
        return 1
    return 0
