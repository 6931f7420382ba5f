# SPDX-License-Identifier: GPL-2.0-or-later
"""Bring the build folder up to date, through meson and ninja."""

import os
import shutil
from collections.abc import Sequence

from ..errors import VcxError, unknown
from ..paths import BUILD, SOURCE
from . import host
from .util import call, locked, output

PARTS = ["qemu", "qtests", "module", "programs", "guest"]
BOOTABLE = ["qemu", "guest"]


def build(parts: Sequence[str], options: Sequence[str] = ()) -> None:
    """Build parts, having set the meson options given as NAME=VALUE."""
    for part in parts:
        if part not in PARTS:
            raise unknown("part", part, PARTS)
    host.install(host.BUILD_PACKAGES)
    # Debian's tools first: a Python of the user's own lacks their modules.
    env = os.environ | {"PATH": f"/usr/bin:{os.environ.get('PATH', '')}"}
    defines = [f"-D{option}" for option in options]

    with locked(BUILD / "build"):
        if not (BUILD / "build.ninja").exists():
            shutil.rmtree(BUILD / "meson-private", ignore_errors=True)
            output(["meson", "setup", BUILD, SOURCE, *defines], env=env)
        elif defines:
            output(["meson", "configure", BUILD, *defines], env=env)
        output(["ninja", "build.ninja"], cwd=BUILD, env=env)
        try:
            call(["ninja", "--quiet", *(f"build-{part}" for part in parts)],
                 cwd=BUILD, env=env)
        except VcxError:
            raise VcxError("the build failed") from None
