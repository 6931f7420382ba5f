# SPDX-License-Identifier: GPL-2.0-or-later
"""Bring the build folder up to date, through meson and ninja."""

import functools
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence

from ..common.errors import VcxError, unknown
from . import host, ingredients, stamps
from .kernel import debug_kernel
from .keys import has_own_qemu, source_key
from .paths import BUILD, CACHE, IS_BUNDLE, SOURCE
from .usage import hold
from .util import acquire, open_lock, output

# The host packages that each part needs, besides GUEST_PACKAGES.
PARTS: dict[str, Sequence[str]] = {
    "qemu": host.QEMU_PACKAGES, "qtests": host.QEMU_PACKAGES,
    "fuzzer": host.QEMU_PACKAGES, "packaged-qemu": host.PACKAGED_QEMU_PACKAGES,
    "module": [], "programs": [], "guest": [], "newest-guest": [],
    "oldest-guest": [], "debug-guest": host.KERNEL_PACKAGES,
    "newest-debug-guest": host.KERNEL_PACKAGES,
    "dkms": host.PACKAGING_PACKAGES,
    "deb": [*host.PACKAGED_QEMU_PACKAGES, *host.PACKAGING_PACKAGES]}
QEMU_PARTS = {"qemu", "qtests", "fuzzer", "packaged-qemu"}
# These take minutes and go to the cache, so the build folder stays unlocked.
SLOW_INGREDIENTS: dict[str, Callable[[], object]] = {
    "debug-guest": debug_kernel, "newest-guest": ingredients.newest_root,
    "oldest-guest": ingredients.oldest_root,
    "newest-debug-guest": lambda: debug_kernel("newest-debug")}
BOOTABLE = ["qemu", "guest"]
DEBUG_BOOTABLE = ["qemu", "debug-guest"]
NEWEST_BOOTABLE = ["qemu", "newest-guest"]
OLDEST_BOOTABLE = ["qemu", "oldest-guest"]


def ninja(targets: Sequence[str], env: Mapping[str, str], lock: int) -> None:
    """Run ninja.  If it outlives a killed vcx, it keeps holding the lock."""
    with subprocess.Popen(["ninja", "--quiet", *targets], cwd=BUILD, env=env,
                          stdin=subprocess.DEVNULL, stdout=sys.stderr,
                          pass_fds=[lock], start_new_session=True) as process:
        try:
            if process.wait():
                raise VcxError("the build failed")
        finally:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGTERM)


def update(parts: Sequence[str], options: Sequence[str], lock: int) -> None:
    # Debian's tools first: a Python of the user's own lacks their modules.
    env = os.environ | {"PATH": f"/usr/bin:{os.environ.get('PATH', '')}",
                        # The sources are in UTF-8, whatever the locale is.
                        "PYTHONUTF8": "1"}
    defines = [f"-D{option}" for option in options]
    if not (BUILD / "build.ninja").exists():
        shutil.rmtree(BUILD / "meson-private", ignore_errors=True)
        output(["meson", "setup", BUILD, SOURCE, *defines], env=env)
    elif defines:
        output(["meson", "configure", BUILD, *defines], env=env)
    output(["ninja", "build.ninja"], cwd=BUILD, env=env)
    ninja([f"build-{part}" for part in parts], env, lock)


def hold_build_folder() -> None:
    if BUILD.parent == CACHE:
        hold(BUILD, f"the build of {SOURCE}")


def build(parts: Sequence[str], options: Sequence[str] = ()) -> None:
    """Build parts, having set the meson options given as NAME=VALUE."""
    for part in parts:
        if part not in PARTS:
            raise unknown("part", part, PARTS)
    if IS_BUNDLE:
        raise VcxError("a bundle builds nothing; use a checkout")
    needs_guest = set(parts) != {"dkms"}
    if needs_guest and not host.can_build():
        raise VcxError(host.UNFIT)
    is_other = any(option.startswith("qemu_source=") for option in options)
    host.install([*host.GUEST_PACKAGES,
                  *(host.OTHER_QEMU_PACKAGES if is_other else []),
                  *(name for part in parts for name in PARTS[part]),
                  *(host.first_download_packages() if needs_guest else [])])
    # Taken here, these are safe from pruning between ninja's steps too.
    if needs_guest:
        ingredients.guest_root()
    if QEMU_PARTS.intersection(parts):
        ingredients.qemu_tools()
        if not (options or has_own_qemu()):
            ingredients.qemu_source()
    for part in SLOW_INGREDIENTS.keys() & parts:
        SLOW_INGREDIENTS[part]()

    key = functools.cache(source_key)
    with open_lock(BUILD / "build") as lock:
        hold_build_folder()
        if acquire(lock.fileno(), f"building {' and '.join(parts)}",
                   lambda: not options and stamps.are_built(parts, key())):
            with stamps.stamping(parts, has_new_options=bool(options)):
                update(parts, options, lock.fileno())
