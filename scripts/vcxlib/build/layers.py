# SPDX-License-Identifier: GPL-2.0-or-later
"""Disks whose files lie over those of the guest system."""

import os
import re
import shlex
import tempfile
from collections.abc import Collection
from pathlib import Path

from ..common.errors import VcxError
from . import debian
from .cache import cached
from .ingredients import FORMAT, guest_root, read_list
from .paths import PREPARED
from .util import link, output

LINKS_INTO_USR = ["bin", "lib", "lib64", "sbin"]
ALTERNATIVE = re.compile(r"update-alternatives\b.*?(--install\s.*)")


def pack(tree: Path, image: Path) -> None:
    """A guest that has the old image open keeps it."""
    partial = image.with_suffix(".partial")
    output(guest_root().command(
        ["mkfs.erofs", "--quiet", "--all-root", partial, tree], image.parent))
    partial.replace(image)


def link_alternatives(postinst: str, tree: Path) -> None:
    """Make the links, such as mpirun, that a script names literally."""
    for call in ALTERNATIVE.findall(postinst.replace("\\\n", " ")):
        try:
            words = shlex.split(call, comments=True)
        except ValueError:
            continue
        for option, name, target in zip(words, words[1:], words[3:]):
            path = tree / name.lstrip("/")
            if (option in ("--install", "--slave")
                    and os.path.lexists(tree / target.lstrip("/"))
                    and path.parent.resolve().is_relative_to(tree.resolve())
                    and "$" not in name and not os.path.lexists(path)):
                link(path, Path(target))


def of_packages(names: Collection[str], present: Path) -> Path:
    """The packages and what they need, but for those listed in present."""
    wanted = sorted(set(names))

    def make(folder: Path) -> None:
        if unknown := debian.unknown_among(wanted):
            raise VcxError("Debian 13 has no package to install for "
                           + ", ".join(f"'{name}'" for name in unknown))
        stems = read_list(present)
        debs = [deb for deb in debian.fetch_closure(wanted)
                if deb.stem not in stems]
        with tempfile.TemporaryDirectory(dir=folder) as name:
            tree = Path(name, "tree")
            # Or a package's /lib would hide the guest's link.
            for each in LINKS_INTO_USR:
                (tree / "usr" / each).mkdir(parents=True)
                (tree / each).symlink_to(f"usr/{each}")
            debian.unpack(debs, tree)
            for deb in debs:
                link_alternatives(debian.postinst(deb), tree)
            tree.chmod(0o755)
            pack(tree, folder / "layer.erofs")

    return cached(f"{PREPARED.name}/packages", [FORMAT, present, *wanted],
                  " and ".join(wanted), make) / "layer.erofs"
