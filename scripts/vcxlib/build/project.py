# SPDX-License-Identifier: GPL-2.0-or-later
"""Bring the build folder up to date, through meson and ninja."""

import json
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence

from ..errors import VcxError, unknown
from ..paths import BUILD, SOURCE
from . import host
from .util import locked, output

# What each part needs on the host, beyond what all do.
PARTS: dict[str, Sequence[str]] = {
    "qemu": host.QEMU_PACKAGES, "qtests": host.QEMU_PACKAGES,
    "fuzzer": host.QEMU_PACKAGES, "packaged-qemu": host.PACKAGED_QEMU_PACKAGES,
    "module": [], "programs": [], "guest": [], "newest-guest": [],
    "debug-guest": host.KERNEL_PACKAGES,
    "dkms": [], "deb": [*host.PACKAGED_QEMU_PACKAGES, "dpkg-dev"]}
BOOTABLE = ["qemu", "guest"]
DEBUG_BOOTABLE = ["qemu", "debug-guest"]
NEWEST_BOOTABLE = ["qemu", "newest-guest"]


def has_own_qemu() -> bool:
    """Whether an option changes the QEMU of the build folder."""
    listing = BUILD / "meson-info/intro-buildoptions.json"
    return listing.exists() and any(
        option["value"] for option in json.loads(listing.read_text())
        if option["section"] == "user")


def ninja(targets: Sequence[str], env: Mapping[str, str], lock: int) -> None:
    """Run ninja so that it ends with us, or else keeps the folder locked."""
    with subprocess.Popen(["ninja", "--quiet", *targets], cwd=BUILD, env=env,
                          stdin=subprocess.DEVNULL, stdout=sys.stderr,
                          pass_fds=[lock], start_new_session=True) as process:
        try:
            if process.wait():
                raise VcxError("the build failed")
        finally:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGTERM)


def build(parts: Sequence[str], options: Sequence[str] = ()) -> None:
    """Build parts, having set the meson options given as NAME=VALUE."""
    for part in parts:
        if part not in PARTS:
            raise unknown("part", part, PARTS)
    is_other = any(option.startswith("qemu_source=") for option in options)
    host.install([*host.GUEST_PACKAGES,
                  *(host.OTHER_QEMU_PACKAGES if is_other else []),
                  *(name for part in parts for name in PARTS[part])])
    # Debian's tools first: a Python of the user's own lacks their modules.
    env = os.environ | {"PATH": f"/usr/bin:{os.environ.get('PATH', '')}",
                        # The sources are in UTF-8, whatever the locale is.
                        "PYTHONUTF8": "1"}
    defines = [f"-D{option}" for option in options]

    with locked(BUILD / "build") as lock:
        if not (BUILD / "build.ninja").exists():
            shutil.rmtree(BUILD / "meson-private", ignore_errors=True)
            output(["meson", "setup", BUILD, SOURCE, *defines], env=env)
        elif defines:
            output(["meson", "configure", BUILD, *defines], env=env)
        output(["ninja", "build.ninja"], cwd=BUILD, env=env)
        ninja([f"build-{part}" for part in parts], env, lock)
