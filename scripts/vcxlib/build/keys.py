# SPDX-License-Identifier: GPL-2.0-or-later
"""Hashes of the source, which name builds and the copies of `vcx prepare`."""

import functools
import json
import platform
from collections.abc import Collection
from pathlib import Path

from .cache import Input, digest_of, place_of
from .paths import BUILD, BUNDLED, IS_BUNDLE, IS_INSTALLED, PREPARED, SOURCE
from .usage import hold
from .util import walk

SOURCE_FOLDERS = ["examples/hazards", "guest-driver", "hw-rdma", "images",
                  "include", "scripts", "survey", "tests/programs"]
SOURCE_FILES = ["meson.build", "examples/meson.build", "examples/*.c"]


def qemu_options() -> set[str]:
    """The names of the meson options that are set in the build folder."""
    listing = BUILD / "meson-info/intro-buildoptions.json"
    options = json.loads(listing.read_text()) if listing.exists() else []
    return {option["name"] for option in options
            if option["section"] == "user" and option["value"]}


def has_own_qemu() -> bool:
    return bool(qemu_options())


def source_key() -> str:
    """Hash every input of a build, except for Debian's packages."""
    files = [*(path for name in SOURCE_FOLDERS
               for path in walk(SOURCE / name)),
             *(path for name in SOURCE_FILES for path in SOURCE.glob(name))]
    inputs: list[Input] = []
    if not IS_BUNDLE:
        # QEMU is linked to the host's libraries.
        release = platform.freedesktop_os_release()
        inputs += [release["ID"], release.get("VERSION_CODENAME", "")]
    for path in sorted(filter(Path.is_file, files)):
        inputs += [str(path.relative_to(SOURCE)), path]
    return digest_of(inputs)


# Computed once.  After waiting for a build, use source_key(): the source may
# have changed meanwhile.
first_source_key = functools.cache(source_key)


def cache_key(kernel: str, packages: Collection[str]) -> str:
    return "vcx-" + digest_of([source_key(), kernel, str(IS_INSTALLED),
                               *sorted(set(packages))])


@functools.cache
def prepared(name: str) -> Path | None:
    """The ready-made copy of a kernel's system or of a program, if any."""
    if IS_BUNDLE:
        return BUNDLED / name if (BUNDLED / name).exists() else None
    if not PREPARED.exists() or has_own_qemu():
        return None
    folder = place_of(f"{PREPARED.name}/{name}", [first_source_key()])
    return folder if hold(folder, f"a copy of {name}") else None
