# SPDX-License-Identifier: GPL-2.0-or-later
"""The debug kernels: Debian's source, with KUnit and the kernel's checkers."""

import dataclasses
import os
import re
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from ..common.errors import VcxError, note
from . import debian, host
from .cache import cached, place_of
from .ingredients import FORMAT
from .paths import IMAGES
from .util import call, output

GUEST_FRAGMENT = IMAGES / "guest-kernel.config"
FRAGMENTS = [GUEST_FRAGMENT, IMAGES / "debug-kernel.config"]
# Line numbers alone are quicker to compile, and KASAN makes frames larger.
CFLAGS = "-g1 -Wframe-larger-than=2048"


@dataclasses.dataclass(frozen=True)
class DebugKernel:
    folder: Path

    @property
    def tree(self) -> Path:
        """The source, built in place so that the folder can be renamed."""
        return self.folder / "linux"

    @property
    def image(self) -> Path:
        return self.tree / "arch/x86/boot/bzImage"

    @property
    def modules(self) -> Path:
        """The folder that holds lib/modules."""
        return self.folder / "modules"

    def make(self, *arguments: str) -> None:
        host.install(host.KERNEL_PACKAGES)
        call(["make", "-s", f"-j{os.cpu_count()}", "-C", self.tree,
              "CC=ccache gcc", "HOSTCC=ccache gcc",
              "KBUILD_BUILD_USER=vcx", "KBUILD_BUILD_HOST=vcx",
              f"CFLAGS_KERNEL={CFLAGS}", f"CFLAGS_MODULE={CFLAGS}",
              *arguments],
             env=os.environ | {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin",
                               "CCACHE_NOHASHDIR": "1"})


def read_options(config: str) -> dict[str, str]:
    return dict(re.findall(r"^(CONFIG_\w+)=(.*\S)", config, re.MULTILINE))


def lost_options(fragment: str, config: str) -> list[str]:
    """The lines of fragment that Kconfig dropped or overruled in config."""
    actual = read_options(config)
    return [f"{name}={value}" for name, value in read_options(fragment).items()
            if actual.get(name, "n") != value]


def unpack_source(package: str, tree: Path) -> None:
    """The package may be a metapackage that depends on the real source."""
    with tempfile.TemporaryDirectory(dir=tree.parent) as name:
        downloads = Path(name)
        debs = debian.fetch_matching("linux-source-", [package])
        debian.unpack(debs, downloads)
        debian.record_sources(debs, tree.parent)
        output(["tar", "-x", "--no-same-owner", "-f",
                next(downloads.glob("usr/src/linux-source-*.tar.xz"))],
               cwd=downloads)
        next(downloads.glob("linux-source-*/Makefile")).parent.rename(tree)


def configure(kernel: DebugKernel, fragments: Sequence[Path]) -> None:
    """A later fragment overrules an earlier one."""
    config = kernel.tree / ".config"
    kernel.make("tinyconfig")
    output(["scripts/kconfig/merge_config.sh", "-m", config, *fragments],
           cwd=kernel.tree)
    kernel.make("olddefconfig")
    wanted = "".join(fragment.read_text() for fragment in fragments)
    if lost := lost_options(wanted, config.read_text()):
        raise VcxError(f"these lines of {IMAGES}/*.config had no effect: "
                       f"{' '.join(lost)}")


@dataclasses.dataclass(frozen=True)
class Recipe:
    name: str
    what: str
    package: str
    fragments: Sequence[Path]

    def build(self, folder: Path) -> None:
        kernel = DebugKernel(folder)
        if not kernel.tree.exists():
            unpack_source(self.package, kernel.tree)
        configure(kernel, self.fragments)
        note(f"compiling {self.what}; if interrupted, this resumes next time")
        kernel.make("bzImage", "modules")
        shutil.rmtree(kernel.modules, ignore_errors=True)
        kernel.make(f"INSTALL_MOD_PATH={kernel.modules}",
                    "INSTALL_MOD_STRIP=1", "modules_install")
        # It would dangle as soon as the folder has its final name.
        next(kernel.modules.glob("lib/modules/*/build")).unlink()

    def is_built(self) -> bool:
        return place_of(self.name, [FORMAT, *self.fragments]).exists()

    def kernel(self) -> DebugKernel:
        return DebugKernel(cached(self.name, [FORMAT, *self.fragments],
                                  self.what, self.build, resume=True))


# By the name that --kernel takes.
DEBUG_KERNELS = {
    "debug": Recipe("debug-kernel", "the debug kernel", "linux-source-6.12",
                    FRAGMENTS),
    "newest-debug": Recipe(
        "newest-debug-kernel", "the newest debug kernel",
        f"linux-source/{debian.BACKPORTS}",
        [*FRAGMENTS, IMAGES / "newest-debug-kernel.config"])}


def debug_kernel(name: str = "debug") -> DebugKernel:
    return DEBUG_KERNELS[name].kernel()


def has_debug_kernel(name: str = "debug") -> bool:
    return DEBUG_KERNELS[name].is_built()
