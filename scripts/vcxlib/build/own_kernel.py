# SPDX-License-Identifier: GPL-2.0-or-later
"""A kernel from the user's build folder, which is only read."""

import dataclasses
import os
import re
import shutil
from collections.abc import Collection
from pathlib import Path

from ..common.errors import VcxError, note
from . import layers
from .cache import digest_of
from .ingredients import guest_root
from .kernel import GUEST_FRAGMENT, read_options
from .paths import BUILD, DRIVER, GUEST_CODE, IMAGES, SOURCE
from .util import call, holds, locked, mirror, output, walk

IMAGE = "arch/x86/boot/bzImage"
RELEASE = "include/config/kernel.release"
# The lines of the fragment that only some drivers need.
ONLY_FOR: dict[str, set[str]] = {
    **dict.fromkeys(["CONFIG_ETHERNET", "CONFIG_NET_VENDOR_MELLANOX",
                     "CONFIG_MLX5_CORE", "CONFIG_MLX5_CORE_EN"],
                    {"vcx", "mlx5"}),
    "CONFIG_MLX5_INFINIBAND": {"mlx5"},
    **dict.fromkeys(["CONFIG_NET_CORE", "CONFIG_VIRTIO_NET",
                     "CONFIG_RDMA_RXE"], {"rxe"}),
    # The guest complains if --link ib finds no IPoIB.
    **dict.fromkeys(["CONFIG_INFINIBAND_IPOIB", "CONFIG_INFINIBAND_IPOIB_CM"],
                    set()),
    # Shares do without these, over 9p.
    **dict.fromkeys(["CONFIG_FUSE_FS", "CONFIG_VIRTIO_FS"], set())}
# The first Linux that can map a file of virtiofs that it does not cache.
LEAST_FOR_VIRTIOFS = [6, 6]
# These are needed before a module can be loaded.
BUILT_IN = ["CONFIG_BINFMT_ELF", "CONFIG_BINFMT_SCRIPT", "CONFIG_SERIAL_8250"]
# What depmod reads, besides the modules.
MODULE_LISTS = ["modules.order", "modules.builtin", "modules.builtin.modinfo"]


def check_options(config: Path, drivers: Collection[str]) -> None:
    options = read_options(config.read_text(errors="replace"))
    lacking = [name for name in read_options(GUEST_FRAGMENT.read_text())
               if options.get(name, "n") == "n"
               and set(drivers) & ONLY_FOR.get(name, set(drivers))]
    if lacking:
        raise VcxError(f"{config} lacks {' '.join(lacking)}; merge "
                       f"{GUEST_FRAGMENT} into it with the kernel's "
                       "scripts/kconfig/merge_config.sh, and build again")
    for name in BUILT_IN:
        if options[name] != "y":
            raise VcxError(f"{config} needs {name}=y, not as a module")
    if options.get("CONFIG_MODULE_SIG_FORCE") == "y":
        raise VcxError(f"{config} has CONFIG_MODULE_SIG_FORCE, but modules "
                       "are not signed until they are installed")
    if "vcx" in drivers and options.get("CONFIG_MLX5_INFINIBAND") == "y":
        raise VcxError(f"{config} has CONFIG_MLX5_INFINIBAND=y, which leaves "
                       "vcx_ib no adapter; make it m, or use --driver mlx5")


@dataclasses.dataclass(frozen=True)
class OwnKernel:
    tree: Path

    @property
    def folder(self) -> Path:
        """Where all goes that vcx makes of it."""
        return BUILD / "kernels" / digest_of([str(self.tree)])

    @property
    def layer(self) -> Path:
        return self.folder / "modules.erofs"

    @property
    def _stage(self) -> Path:
        return self.folder / "stage"

    def initramfs(self, driver: str) -> Path:
        return self.folder / f"{driver}.cpio"

    def check(self, drivers: Collection[str]) -> None:
        """Refuse what would not boot, before anything is built."""
        config = self.tree / ".config"
        if not config.is_file():
            raise VcxError(f"{self.tree} has no .config, so it is not a "
                           "kernel's build folder")
        check_options(config, drivers)
        self._require(IMAGE, RELEASE, "modules.order")
        self._require(*self._modules())
        # A build brings this up to date first of all.
        built = self.tree / "include/config/auto.conf"
        if built.is_file():
            try:
                check_options(built, drivers)
            except VcxError:
                raise VcxError(f"{config} has changed since the kernel was "
                               "built; run make again") from None

    def lack_of_virtiofs(self) -> str | None:
        config = (self.tree / ".config").read_text(errors="replace")
        if read_options(config).get("CONFIG_VIRTIO_FS", "n") == "n":
            return "the kernel lacks CONFIG_VIRTIO_FS"
        numbers = re.findall(r"\d+", (self.tree / RELEASE).read_text())
        if list(map(int, numbers)) < LEAST_FOR_VIRTIOFS:
            return "the kernel is older than 6.6"
        return None

    def update(self, drivers: Collection[str], programs: list[Path]) -> None:
        """Pick up whatever has been built since the last run."""
        root = guest_root()
        with locked(self.folder, f"picking up {self.tree}"):
            self._update_layer()
            for driver in drivers:
                modules = [self._build_driver()] if driver == "vcx" else []
                output(root.command(
                    ["sh", IMAGES / "make-initramfs", SOURCE,
                     self.initramfs(driver), self._stage / "usr", *GUEST_CODE,
                     *modules, *programs], SOURCE, BUILD))

    def _require(self, *names: str) -> None:
        for name in names:
            if not (self.tree / name).is_file():
                raise VcxError(f"{self.tree} has no {name}; run "
                               "'make bzImage modules' there")

    def _modules(self) -> list[str]:
        return [os.path.splitext(line)[0] + ".ko" for line in
                (self.tree / "modules.order").read_text().splitlines()]

    def _update_layer(self) -> None:
        release = (self.tree / RELEASE).read_text().strip()
        home = self._stage / "usr/lib/modules" / release
        origins = {home / "kernel" / name: self.tree / name
                   for name in self._modules()}
        origins |= {home / name: self.tree / name for name in MODULE_LISTS
                    if (self.tree / name).exists()}
        times = {copy: origin.stat().st_mtime_ns
                 for copy, origin in origins.items()}
        stamp = self.folder / "staged"
        if holds(stamp, str(times)):
            return

        stamp.unlink(missing_ok=True)
        if not home.exists():
            shutil.rmtree(self._stage, ignore_errors=True)
        for copy in set(walk(self._stage)) - origins.keys():
            copy.unlink()
        changed = [copy for copy in origins if not copy.exists()
                   or copy.stat().st_mtime_ns != times[copy]]
        note(f"picking up the modules of {release}")
        root = guest_root()
        for copy in changed:
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(origins[copy], copy)
            if copy.suffix == ".ko":
                output(root.command(["strip", "--strip-debug", copy], BUILD))
            os.utime(copy, ns=(times[copy], times[copy]))
        output(root.command(["depmod", "-b", self._stage / "usr", release],
                            BUILD))
        layers.pack(self._stage, self.layer)
        stamp.write_text(str(times))

    def _build_driver(self) -> Path:
        """With the host's compiler, which has also built the kernel."""
        folder = self.folder / "driver"
        mirror(DRIVER, folder)
        options = read_options((self.tree / ".config").read_text())
        toolchain = [setting for name, setting in
                     [("CONFIG_CC_IS_CLANG", "CC=clang"),
                      ("CONFIG_LD_IS_LLD", "LLVM=1")] if name in options]
        try:
            call(["make", "-s", f"-j{os.cpu_count()}", "-C", self.tree,
                  f"M={folder}", *toolchain, "KCFLAGS=-DDEBUG", "modules"])
        except VcxError:
            raise VcxError(f"vcx_ib does not build for {self.tree}; --driver "
                           "mlx5 does without it") from None
        return folder / "vcx_ib.ko"
