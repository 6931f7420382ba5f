# SPDX-License-Identifier: GPL-2.0-or-later
"""The names under which `vcx prepare` keeps its copies."""

import functools
import platform
from collections.abc import Collection
from pathlib import Path

from ..paths import IS_INSTALLED, PREPARED, SOURCE
from . import project
from .cache import Input, digest_of, place_of
from .util import walk

SOURCE_FOLDERS = ["guest-driver", "hw-rdma", "images", "include", "scripts",
                  "tests/programs"]
SOURCE_FILES = ["meson.build", "examples/meson.build", "examples/*.c"]


def source_key() -> str:
    """A hash of all that decides what a build makes, but Debian's archive."""
    files = [*(path for name in SOURCE_FOLDERS
               for path in walk(SOURCE / name)),
             *(path for name in SOURCE_FILES for path in SOURCE.glob(name))]
    # QEMU is linked to the host's libraries.
    release = platform.freedesktop_os_release()
    inputs: list[Input] = [release["ID"], release.get("VERSION_CODENAME", "")]
    for path in sorted(filter(Path.is_file, files)):
        inputs += [str(path.relative_to(SOURCE)), path]
    return digest_of(inputs)


def cache_key(kernel: str, packages: Collection[str]) -> str:
    return "vcx-" + digest_of([source_key(), kernel, str(IS_INSTALLED),
                               *sorted(set(packages))])


@functools.cache
def prepared(name: str) -> Path | None:
    if not PREPARED.exists() or project.has_own_qemu():
        return None
    folder = place_of(f"{PREPARED.name}/{name}", [source_key()])
    return folder if folder.exists() else None
