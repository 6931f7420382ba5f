# SPDX-License-Identifier: GPL-2.0-or-later
"""What vcx takes from Debian 13, made from the recipes in images/."""

import dataclasses
import re
import tempfile
from collections.abc import Callable
from pathlib import Path

from . import debian
from .cache import cached
from .paths import IMAGES, SOURCE
from .util import Command, output

FORMAT = IMAGES / "format"
GUEST_RECIPE = IMAGES / "guest.packages"
LIBRARIES = "usr/lib/x86_64-linux-gnu"
KEEP_PATH = "keep-path.so"
KERNEL_PACKAGES = "linux-(image|headers|kbuild)-"
# The kernels for arm64 that the driver is compiled against.
ARM64_HEADERS = {
    debian.OLD_SUITE: ["arm64"],
    debian.SUITE: ["arm64", "arm64-16k"],
    debian.BACKPORTS: ["arm64", "arm64-16k"]}


def read_list(path: Path) -> list[str]:
    return [word for line in path.read_text().splitlines()
            for word in line.partition("#")[0].split()]


@dataclasses.dataclass(frozen=True)
class Root:
    """An unpacked Debian system."""

    folder: Path

    @property
    def tree(self) -> Path:
        return self.folder / "tree"

    def command(self, command: Command, *folders: Path) -> Command:
        """Wrap a command to run in this system and see folders of the host."""
        return [SOURCE / "scripts/in-root", self.tree, *folders, "--",
                *command]

    def populate(self, *recipes: Path) -> None:
        """A later recipe's "name/suite" replaces an earlier one's "name".

        Debian 12 gives only a kernel, and none of what that depends on.
        """
        words = list({word.partition("/")[0]: word for recipe in recipes
                      for word in read_list(recipe)}.values())
        old = [w for w in words if w.endswith(f"/{debian.OLD_SUITE}")]
        debs = debian.fetch_closure([w for w in words
                                     if w[0] != "-" and w not in old])
        debs = [deb for deb in debs
                if f"-{debian.package_name(deb)}" not in words]
        if old:
            debs += debian.fetch_matching(KERNEL_PACKAGES, old,
                                          debian.Index(debian.OLD_SUITE))
        debian.unpack(debs, self.tree)
        debian.record_sources(debs, self.folder)
        (self.folder / "packages").write_text(
            "".join(sorted(f"{deb.stem}\n" for deb in debs)))


class GuestRoot(Root):
    """The system that guests run, and that builds what runs in them."""

    @property
    def image(self) -> Path:
        return self.folder / "root.erofs"

    @property
    def kernel(self) -> Path:
        # Newer packages leave it to their scripts to copy it to /boot.
        packaged = self.tree / f"usr/lib/modules/{self.release}/vmlinuz"
        return (packaged if packaged.exists()
                else self.tree / f"boot/vmlinuz-{self.release}")

    @property
    def release(self) -> str:
        return next(self.tree.glob("usr/lib/modules/*")).name

    @property
    def headers(self) -> Path:
        return next(self.tree.glob("usr/src/linux-headers-*-common"))


def make_guest_root(
        name: str, what: str, *recipes: Path,
        adapt: Callable[[GuestRoot], None] = lambda root: None) -> GuestRoot:
    finish = IMAGES / "finish-root"

    def make(folder: Path) -> None:
        root = GuestRoot(folder)
        root.populate(*recipes)
        adapt(root)
        output(root.command(["sh", finish, root.tree, root.image],
                            folder, IMAGES))

    return GuestRoot(cached(name, [FORMAT, *recipes, finish], what, make))


def guest_root() -> GuestRoot:
    return make_guest_root("guest", "the guest system", GUEST_RECIPE)


def newest_root() -> GuestRoot:
    return make_guest_root("newest-guest",
                           "the guest system with the newest kernel",
                           GUEST_RECIPE, IMAGES / "newest-kernel.packages")


def adapt_old_modules(root: GuestRoot) -> None:
    """Ready Debian 12's modules for finish-root."""
    modules = root.tree / "usr/lib/modules" / root.release
    # finish-root drops the GPU drivers, but tests get dma-bufs from vgem.
    for name in "drm.ko", "drm_shmem_helper.ko", "vgem/vgem.ko":
        module = modules / "kernel/drivers/gpu/drm" / name
        module.rename(modules / "kernel/drivers" / module.name)
    # finish-root expects the modules to be compressed.
    output(["xz", "-0", "--check=crc32", *(
        path.relative_to(modules) for path in modules.glob("kernel/**/*.ko"))],
        cwd=modules)


def adapt_to_old_kernel(root: GuestRoot) -> None:
    adapt_old_modules(root)
    # That kernel refuses some requests of Debian 13's rdma.
    with tempfile.TemporaryDirectory(dir=root.folder) as name:
        debs = debian.fetch_matching("iproute2_", ["iproute2"],
                                     debian.Index(debian.OLD_SUITE))
        debian.unpack(debs, Path(name))
        debian.record_sources(debs, root.folder)
        Path(name, "usr/bin/rdma").rename(root.tree / "usr/bin/rdma-6.1")


def oldest_root() -> GuestRoot:
    return make_guest_root("oldest-guest",
                           "the guest system with the oldest kernel",
                           GUEST_RECIPE, IMAGES / "oldest-kernel.packages",
                           adapt=adapt_to_old_kernel)


# The guest systems, by the kernel that Debian has put in each.
ROOTS = {"stock": guest_root, "oldest": oldest_root, "newest": newest_root}


def fetch_arm64_headers(suite: str) -> list[Path]:
    """Download arm64 headers, and the Kbuild tools that run on amd64."""
    def fetch(pattern: str, architecture: str,
              flavours: list[str]) -> list[Path]:
        return debian.fetch_matching(
            pattern, [f"linux-headers-{each}/{suite}" for each in flavours],
            debian.Index(suite.partition("-")[0], architecture))

    return [*fetch(r"linux-(headers|base)-\d", "arm64", ARM64_HEADERS[suite]),
            *fetch("linux-kbuild-", "amd64", ["amd64"])]


def cross_root() -> Root:
    """Compilers for arm64, and each of its kernels' headers."""
    recipe = IMAGES / "cross.packages"

    def make(folder: Path) -> None:
        Root(folder).populate(recipe)
        (Root(folder).tree / "usr/bin/awk").symlink_to("mawk")
        for suite in ARM64_HEADERS:
            debian.unpack(fetch_arm64_headers(suite), Root(folder).tree)

    return Root(cached("cross", [FORMAT, recipe, str(ARM64_HEADERS)],
                       "the compilers and headers for arm64", make))


def plain_root(name: str, what: str, *recipes: Path) -> Root:
    return Root(cached(name, [FORMAT, *recipes], what,
                       lambda folder: Root(folder).populate(*recipes)))


def lint_root() -> Root:
    return plain_root("lint", "the linters", IMAGES / "lint.packages")


def runtime_root() -> Root:
    return plain_root("runtime", "the Python and libraries of a bundle",
                      IMAGES / "runtime.packages",
                      IMAGES / "virtiofsd.packages")


def real_host_additions() -> Root:
    """The packages of a real host that the guest system does not have."""
    recipe = IMAGES / "real-host.packages"
    present = guest_root().folder / "packages"

    def make(folder: Path) -> None:
        names = {debian.package_name(Path(stem))
                 for stem in read_list(present)}
        debs = [deb for deb in debian.fetch_closure(read_list(recipe))
                if debian.package_name(deb) not in names]
        debian.unpack(debs, Root(folder).tree)
        (folder / "packages").write_text("\n".join(deb.stem for deb in debs))

    return Root(cached("real-host", [FORMAT, recipe, present],
                       "DKMS and udev for the guest", make))


def kernel_checkpatch() -> Path:
    """The kernel's style checker, which only its whole source carries."""
    members = [f"*/scripts/{name}" for name in
               ("checkpatch.pl", "const_structs.checkpatch", "spelling.txt")]

    def make(folder: Path) -> None:
        with tempfile.TemporaryDirectory(dir=folder) as name:
            downloads = Path(name)
            debian.unpack(debian.fetch(["linux-source-6.12"], downloads),
                          downloads)
            output(["tar", "-x", "--no-same-owner", "--strip-components=2",
                    "-f", next(downloads.glob("usr/src/*.tar.xz")),
                    "--wildcards", *members], cwd=folder)

    return cached("checkpatch", [FORMAT], "the kernel's checkpatch",
                  make) / "checkpatch.pl"


def unpack_alone(recipe: Path, folder: Path) -> None:
    """Unpack the packages of a recipe, without what they depend on."""
    with tempfile.TemporaryDirectory(dir=folder) as downloads:
        debs = debian.fetch(read_list(recipe), Path(downloads))
        debian.unpack(debs, folder)
        debian.record_sources(debs, folder)


def unpacked_alone(name: str, what: str) -> Path:
    recipe = IMAGES / f"{name}.packages"
    return cached(name, [FORMAT, recipe], what,
                  lambda folder: unpack_alone(recipe, folder))


def qemu_tools() -> Path:
    return unpacked_alone("qemu-tools", "firmware and build tools")


def fakeroot() -> Path:
    return unpacked_alone("fakeroot", "fakeroot")


def virtiofsd() -> Path:
    recipe, source = IMAGES / "virtiofsd.packages", IMAGES / "keep-path.c"

    def make(folder: Path) -> None:
        unpack_alone(recipe, folder)
        output(guest_root().command(
            ["gcc", "-Wall", "-Werror", "-shared", "-fPIC", source, "-o",
             folder / LIBRARIES / KEEP_PATH], folder, IMAGES))

    return cached("virtiofsd", [FORMAT, recipe, source],
                  "the server of shared folders", make)


def qemu_backport_tools() -> Path:
    return unpacked_alone("qemu-backport-tools", "the backport's build tools")


def qemu_source(backport: bool = False) -> Path:
    suite = debian.BACKPORTS if backport else debian.SUITE

    def make(folder: Path) -> None:
        with tempfile.TemporaryDirectory(dir=folder) as name:
            downloads = Path(name)
            debian.fetch_tarballs(f"qemu/{suite}", downloads)
            output(["tar", "-x", "--no-same-owner", "--strip-components=1",
                    "-f", next(downloads.glob("*.orig.tar.*"))], cwd=folder)
            output(["tar", "-xf", next(downloads.glob("*.debian.tar.*"))],
                   cwd=downloads)
            # Debian strips the firmware blobs, which the build looks for.
            output(["patch", "-p1", "-i", downloads
                    / "debian/patches/skip-unpack-edk2-blobs.patch"],
                   cwd=folder)
            changelog = (downloads / "debian/changelog").read_text()
            version = re.split("[()]", changelog, maxsplit=2)[1]
            (folder / debian.SOURCES).write_text(f"qemu={version}\n")

    return cached("qemu-backport" if backport else "qemu-source", [FORMAT],
                  f"QEMU's source from {suite}", make)
