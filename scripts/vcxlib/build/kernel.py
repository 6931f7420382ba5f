# SPDX-License-Identifier: GPL-2.0-or-later
"""The debug kernel: Debian's source, with KUnit and the kernel's checkers."""

import dataclasses
import os
import re
import shutil
import tempfile
from pathlib import Path

from ..common.errors import VcxError, note
from . import debian, host
from .cache import cached, place_of
from .ingredients import FORMAT
from .paths import IMAGES
from .util import call, output

GUEST_FRAGMENT = IMAGES / "guest-kernel.config"
FRAGMENTS = [GUEST_FRAGMENT, IMAGES / "debug-kernel.config"]
NAME = "debug-kernel"
INPUTS = [FORMAT, *FRAGMENTS]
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


def unpack_source(tree: Path) -> None:
    with tempfile.TemporaryDirectory(dir=tree.parent) as name:
        downloads = Path(name)
        debian.unpack(debian.fetch(["linux-source-6.12"], downloads),
                      downloads)
        output(["tar", "-x", "--no-same-owner", "-f",
                next(downloads.glob("usr/src/linux-source-*.tar.xz"))],
               cwd=downloads)
        next(downloads.glob("linux-source-*/Makefile")).parent.rename(tree)


def configure(kernel: DebugKernel) -> None:
    config = kernel.tree / ".config"
    kernel.make("tinyconfig")
    output(["scripts/kconfig/merge_config.sh", "-m", config, *FRAGMENTS],
           cwd=kernel.tree)
    kernel.make("olddefconfig")
    for fragment in FRAGMENTS:
        if lost := lost_options(fragment.read_text(), config.read_text()):
            raise VcxError(f"these lines of {fragment} had no effect: "
                           f"{' '.join(lost)}")


def build(folder: Path) -> None:
    kernel = DebugKernel(folder)
    if not kernel.tree.exists():
        unpack_source(kernel.tree)
    configure(kernel)
    note("compiling the debug kernel; if interrupted, this resumes next time")
    kernel.make("bzImage", "modules")
    shutil.rmtree(kernel.modules, ignore_errors=True)
    kernel.make(f"INSTALL_MOD_PATH={kernel.modules}", "INSTALL_MOD_STRIP=1",
                "modules_install")
    # It would dangle as soon as the folder has its final name.
    next(kernel.modules.glob("lib/modules/*/build")).unlink()


def has_debug_kernel() -> bool:
    return place_of(NAME, INPUTS).exists()


def debug_kernel() -> DebugKernel:
    return DebugKernel(cached(NAME, INPUTS, "the debug kernel", build,
                              resume=True))
