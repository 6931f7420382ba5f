# SPDX-License-Identifier: GPL-2.0-or-later
"""Layers: disks that add the files of --package on top of the guest system."""

import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Collection, Sequence
from pathlib import Path

from ..common.errors import VcxError, note, printable
from . import debian, host
from .cache import cached
from .ingredients import FORMAT, GUEST_RECIPE, fakeroot, guest_root, read_list
from .paths import IMAGES, IS_BUNDLE, PREPARED, SOURCE
from .util import not_bundled, output

AS_ROOT = SOURCE / "scripts/as-root"
INSTALLER = IMAGES / "install-packages"
# Maintainer scripts assume the essential packages.  Without "less", the pager
# would become "more".
BASE = ["?essential", "less"]
LAYER = "layer.erofs"
CULPRIT = re.compile(r"^dpkg: error processing \w+ (?:\S*/)?([^\s_:]+)", re.M)
LINES_SHOWN = 20
CANNOT_CONFINE = 125
LINKS_INTO_USR = ["bin", "lib", "lib64", "sbin"]


def pack(tree: Path, image: Path) -> None:
    """A guest that has the old image open keeps it."""
    partial = image.with_suffix(".partial")
    output(guest_root().command(
        ["mkfs.erofs", "--quiet", "--all-root", partial, tree], image.parent))
    partial.replace(image)


def debs_for(wanted: Sequence[str], present: Path) -> list[Path]:
    """Download the packages and their dependencies.

    That includes dependencies which the guest system has, as their maintainer
    scripts never ran there.  Packages that guest.packages leaves out stay out,
    unless a new package needs them.
    """
    if unknown := debian.unknown_among(wanted):
        raise VcxError("Debian 13 has no package to install for "
                       + ", ".join(f"'{name}'" for name in unknown))
    left_out = {word[1:] for word in read_list(GUEST_RECIPE) if word[0] == "-"}
    left_out -= debian.lacking(wanted, read_list(present))
    return [deb for deb in debian.fetch_closure([*BASE, *wanted])
            if debian.package_name(deb) not in left_out]


def copy_system(root: Path, tree: Path) -> None:
    output(guest_root().command(
        ["fsck.erofs", f"--extract={tree}", "--no-preserve-owner",
         "--preserve-perms", root], root.parent, tree.parent))
    # The layer must work with any kernel, so no script may run depmod here.
    shutil.rmtree(tree / "usr/lib/modules")
    shutil.copytree(fakeroot(), tree / "tmp/fakeroot", symlinks=True)
    shutil.copy(INSTALLER, tree / "tmp")


def failure(log: str) -> VcxError:
    for line in log.splitlines()[-LINES_SHOWN:]:
        print(printable(line), file=sys.stderr)
    culprit = CULPRIT.search(log)
    return VcxError(f"dpkg cannot install '{culprit[1]}', as it says above"
                    if culprit else "cannot install the packages; see above")


def unpack_only(debs: Sequence[Path], tree: Path, image: Path) -> None:
    note("the host has neither user namespaces nor Landlock (Linux 5.19), so "
         "the packages are unpacked but not set up")
    # Or a package's /lib would hide the guest's link.
    for each in LINKS_INTO_USR:
        (tree / "usr" / each).mkdir(parents=True)
        (tree / each).symlink_to(f"usr/{each}")
    debian.unpack(debs, tree)
    tree.chmod(0o755)
    pack(tree, image)


def install(debs: Sequence[Path], root: Path, folder: Path) -> None:
    """Leave in folder the layer that installing debs on root makes."""
    with (tempfile.TemporaryDirectory(dir=folder) as name,
          tempfile.TemporaryFile("w+", errors="replace") as log):
        tree = Path(name, "tree")
        copy_system(root, tree)
        for deb in debs:
            shutil.copy(deb, tree / "tmp")
        status = subprocess.call(
            [AS_ROOT, tree, f"/tmp/{INSTALLER.name}", "/tmp",
             *(f"/tmp/{deb.name}" for deb in debs)],
            stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        if status == CANNOT_CONFINE:
            present = read_list(guest_root().folder / "packages")
            unpack_only([deb for deb in debs if deb.stem not in present],
                        Path(name, "unpacked"), folder / LAYER)
        elif status:
            log.seek(0)
            raise failure(log.read())
        else:
            (tree / "tmp" / LAYER).rename(folder / LAYER)


def of_packages(names: Collection[str], root: Path, present: Path) -> Path:
    """Return the layer that adds packages to the image root.

    The file "present" lists the packages that the image already has.
    """
    wanted = sorted(set(names))

    def make(folder: Path) -> None:
        if IS_BUNDLE and not host.has_apt():
            raise not_bundled(f"--package {','.join(wanted)}")
        debs = debs_for(wanted, present)
        install(debs, root, folder)
        debian.record_sources(debs, folder)

    return cached(f"{PREPARED.name}/packages",
                  [FORMAT, INSTALLER, present, *wanted], " and ".join(wanted),
                  make) / LAYER
