# SPDX-License-Identifier: GPL-2.0-or-later
"""The C programs of survey and selftest, for a card in this very host."""

import platform
import shutil
from pathlib import Path

from ..build import host
from ..build.cache import cached
from ..build.paths import IS_INSTALLED, SOURCE
from ..build.util import output
from ..common.errors import VcxError

DKMS_HOME = Path("/usr/lib/vcx-ib")
# Each one's folders and libraries.
PROGRAMS = {"vcx-survey": (["survey", "survey/probes"], ["-libverbs"]),
            "vcx-selftest": (["survey/selftest"], ["-libverbs", "-lrdmacm"])}
PACKAGES = ["gcc", "ibverbs-providers", "libc6-dev", "librdmacm-dev"]


def host_program(name: str) -> Path:
    """The guests' copy will not do: it may need a newer libc."""
    # An installed vcx may stand in for the command of vcx-ib-dkms.
    if IS_INSTALLED and (DKMS_HOME / name).exists():
        return DKMS_HOME / name
    # These verbs promise to change nothing, so they install nothing.
    if host.has_apt() and (wanted := host.missing(PACKAGES)):
        raise VcxError(f"{name} cannot be compiled; as root, run: apt-get "
                       f"install {' '.join(wanted)}")
    if not shutil.which("gcc"):
        raise VcxError(f"{name} cannot be compiled; install gcc, and the "
                       "headers of libibverbs and librdmacm")
    folders, libraries = PROGRAMS[name]
    sources = sorted(path for folder in folders
                     for path in (SOURCE / folder).glob("*.c"))
    headers = sorted(SOURCE.glob("survey/**/*.h"))

    def make(folder: Path) -> None:
        output(["gcc", "-O2", "-D_GNU_SOURCE", "-o", folder / name,
                *sources, *libraries])

    return cached(name, [*platform.libc_ver(), *sources, *headers], name, make,
                  downloads=False) / name
