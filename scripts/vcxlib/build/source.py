# SPDX-License-Identifier: GPL-2.0-or-later
"""A copy of vcx's own source, for a package or a bundle."""

import re
import shutil
from pathlib import Path

from .paths import DRIVER, SOURCE
from .util import walk

FOLDERS = [".ci", ".github", "debian", "docs", "examples", "guest-driver",
           "hw-rdma", "images", "include", "packaging", "qtest", "scripts",
           "survey", "tests"]
FILES = [".dockerignore", ".gitignore", "COPYING", "Containerfile",
         "README.md", "action.yml", "meson.build", "meson_options.txt",
         "pytest.ini"]
# What a build by hand leaves in guest-driver/, and in debian/.
LEFT_BY_BUILDS = {
    DRIVER.name: re.compile(
        r"(.*/)?(\..*|.*\.(o|ko|mod|mod\.c|probe)|Module\.symvers"
        r"|modules\.order|vcx_features\.h)"),
    "debian": re.compile(r"(?!source/).*/.*|files|debhelper-build-stamp"
                         r"|.*\.(debhelper|debhelper\.log|substvars)")}


def source_files() -> list[Path]:
    """An installed vcx has only some of them."""
    found = [SOURCE / name for name in FILES if (SOURCE / name).exists()]
    for name in FOLDERS:
        left = LEFT_BY_BUILDS.get(name)
        found += [path for path in walk(SOURCE / name) if not (
            left and left.fullmatch(str(path.relative_to(SOURCE / name))))]
    return found


def copy_source(folder: Path) -> None:
    """Files keep their time stamps, so that ninja rebuilds only changes."""
    for path in source_files():
        copy = folder / path.relative_to(SOURCE)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(path, copy)
