# SPDX-License-Identifier: GPL-2.0-or-later
"""`vcx test`: build what the suites need and hand over to pytest."""

import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from .build import host, project
from .errors import unknown
from .paths import BUILD, SOURCE

# Each is a folder in tests/, and needs these parts of the build.
SUITES = {
    "lint": [],
    "qtest": [*project.BOOTABLE, "qtests"],
    "kunit": project.DEBUG_BOOTABLE,
    "guest": [*project.BOOTABLE, *project.DEBUG_BOOTABLE],
    "roce": project.BOOTABLE,
    "launcher": project.BOOTABLE,
    "soak": project.BOOTABLE,
    "sweep": project.DEBUG_BOOTABLE,
}
SLOW = ["soak", "sweep"]
DEFAULT = [name for name in SUITES if name not in SLOW]


def run(names: Sequence[str], pytest_arguments: Sequence[str]) -> NoReturn:
    for name in names:
        if name not in SUITES:
            raise unknown("suite", name, SUITES)
    names = names or DEFAULT
    host.install(host.BUILD_PACKAGES + host.TEST_PACKAGES)
    if parts := sorted({part for name in names for part in SUITES[name]}):
        project.build(parts)

    os.chdir(SOURCE)
    os.execve(sys.executable,
              [sys.executable, "-m", "pytest", "-o",
               f"cache_dir={BUILD / 'pytest-cache'}", *pytest_arguments,
               *(f"tests/{name}" for name in names)],
              os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"})
