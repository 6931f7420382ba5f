# SPDX-License-Identifier: GPL-2.0-or-later
"""`vcx test`: build what the suites need and hand over to pytest."""

import dataclasses
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from typing import NoReturn

from ..build import graft, host, project, usage
from ..build.paths import BUILD, IS_INSTALLED, KERNELS, SOURCE
from ..common.errors import VcxError, unknown


@dataclasses.dataclass(frozen=True, eq=False)
class Variant:
    """Another build of QEMU, in a folder of that name inside the usual one."""

    name: str
    configure: Sequence[str] = ()
    packages: Sequence[str] = ()
    env: Mapping[str, str] = dataclasses.field(default_factory=dict)
    source: str = ""

    @property
    def options(self) -> list[str]:
        return [f"qemu_configure={','.join(self.configure)}",
                *([f"qemu_source={self.source}"] if self.source else [])]


SANITIZED = Variant(
    "sanitized",
    ["--cc=clang", "--enable-asan", "--enable-ubsan", "--enable-fuzzing"],
    ["clang", "libclang-rt-dev", "llvm"],
    # GLib's own allocator would hide leaks.
    {"G_SLICE": "always-malloc",
     "UBSAN_OPTIONS": "halt_on_error=1:print_stacktrace=1"})
COUNTING = Variant(
    "counting",
    [f"--cc={SOURCE}/tests/coverage/gcc", "--extra-ldflags=--coverage"])
BACKPORTED = Variant("backported", source=graft.BACKPORT)


@dataclasses.dataclass(frozen=True)
class Suite:
    """A folder in tests/."""

    parts: Sequence[str]
    variant: Variant | None = None
    # Other suites' folders, which run before its own.
    includes: Sequence[str] = ()
    packages: Sequence[str] = ()


WITH_QTESTS = [*project.BOOTABLE, "qtests"]
ALL_KERNELS = [*project.BOOTABLE, *project.DEBUG_BOOTABLE,
               *project.NEWEST_BOOTABLE]
SUITES = {
    "lint": Suite([]),
    "qtest": Suite(WITH_QTESTS),
    "kunit": Suite(project.DEBUG_BOOTABLE),
    "guest": Suite(ALL_KERNELS),
    "roce": Suite(project.BOOTABLE),
    "launcher": Suite([*project.BOOTABLE, *project.DEBUG_BOOTABLE]),
    "extensions": Suite(project.BOOTABLE),
    "card": Suite(project.BOOTABLE),
    "infiniband": Suite(project.BOOTABLE),
    "soak": Suite([*project.BOOTABLE, *project.DEBUG_BOOTABLE]),
    "sweep": Suite(project.DEBUG_BOOTABLE),
    "matrix": Suite([*ALL_KERNELS, *project.OLDEST_BOOTABLE]),
    "newest-debug": Suite([*project.BOOTABLE, "newest-debug-guest"]),
    "headers": Suite([]),
    "comparison": Suite([*project.BOOTABLE, *project.NEWEST_BOOTABLE]),
    "real-host": Suite([*project.BOOTABLE, "dkms"]),
    "dkms": Suite([*project.BOOTABLE, *project.OLDEST_BOOTABLE, "dkms"]),
    "sanitize": Suite(WITH_QTESTS, SANITIZED, ["qtest"]),
    "fuzz": Suite(["fuzzer"], SANITIZED),
    "coverage": Suite([*WITH_QTESTS, *ALL_KERNELS], COUNTING,
                      ["qtest", "guest", "roce"]),
    "own-kernel": Suite([*project.BOOTABLE, *project.DEBUG_BOOTABLE]),
    "package": Suite([*project.BOOTABLE, "deb", "dkms"], packages=[
        "git", "libvirt-clients", "libvirt-daemon", "lintian", "man-db"]),
    "manual": Suite(project.BOOTABLE),
    "bundle": Suite(project.BOOTABLE, packages=["git"]),
    "hosts": Suite([], packages=["apt-utils", "debootstrap"]),
    "backport": Suite(WITH_QTESTS, BACKPORTED, ["qtest"]),
}
DEFAULT = ["lint", "qtest", "kunit", "guest", "roce", "launcher"]
SLOW = [name for name in SUITES if name not in DEFAULT]
# Tests spend a third of their time waiting, so two cores have room for three.
# tests/conftest.py says how the tests are dealt out.
IN_LANES = ["-p", "xdist.plugin", "-n", "3", "--dist", "loadgroup"]


def run_here(names: Sequence[str], variant: Variant | None,
             pytest_arguments: Sequence[str]) -> NoReturn:
    host.install([*host.BUILD_PACKAGES, *host.TEST_PACKAGES,
                  *(each for name in names for each in SUITES[name].packages),
                  *(variant.packages if variant else []),
                  *host.first_download_packages()])
    parts = {part for name in names for part in SUITES[name].parts}
    if "guest" in parts and (kernel := os.environ.get("VCX_TEST_KERNEL")):
        if kernel not in KERNELS:
            raise unknown("VCX_TEST_KERNEL", kernel, KERNELS)
        parts.add(KERNELS[kernel])
    if parts:
        project.build(sorted(parts), variant.options if variant else [])
    if variant is COUNTING:
        for counts in BUILD.glob("qemu/**/*.gcda"):
            counts.unlink()

    folders = dict.fromkeys(f"tests/{folder}" for name in names
                            for folder in [*SUITES[name].includes, name])
    if names == DEFAULT and len(os.sched_getaffinity(0)) > 1:
        pytest_arguments = [*IN_LANES, *pytest_arguments]
    usage.hold_across_exec()
    os.chdir(SOURCE)
    os.execve(sys.executable,
              [sys.executable, "-m", "pytest", "-o",
               f"cache_dir={BUILD / 'pytest-cache'}", *pytest_arguments,
               *folders],
              {**os.environ, **(variant.env if variant else {}),
               "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"})


def run(names: Sequence[str], expression: str,
        pytest_arguments: Sequence[str]) -> NoReturn:
    if IS_INSTALLED:
        raise VcxError("the tests are not installed; run them in a checkout")
    if expression:
        pytest_arguments = ["-k", expression, *pytest_arguments]
    groups: dict[Variant | None, list[str]] = {}
    for name in names or DEFAULT:
        if name not in SUITES:
            raise unknown("suite", name, SUITES)
        groups.setdefault(SUITES[name].variant, []).append(name)

    # A process has one build folder, so each variant needs its own.
    statuses = []
    for variant, own in groups.items():
        is_elsewhere = variant and BUILD.name != variant.name
        folder = BUILD / variant.name if variant and is_elsewhere else BUILD
        if len(groups) == 1 and not is_elsewhere:
            run_here(own, variant, pytest_arguments)
        statuses.append(subprocess.call(
            [sys.executable, SOURCE / "scripts/vcx", "test", *own, "--",
             *pytest_arguments],
            env=os.environ | {"VCX_BUILD_DIR": str(folder)}))
    sys.exit(1 if any(statuses) else 0)
