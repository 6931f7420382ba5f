# SPDX-License-Identifier: GPL-2.0-or-later
"""The Debian packages vcx and vcx-ib-dkms, built by the rules in debian/."""

import os
import shutil
from pathlib import Path

from ..common.errors import note
from .paths import BUILD, CACHE
from .source import copy_source, source_files
from .util import call, write_inputs


def workshop(architecture: str) -> Path:
    return BUILD / "packaging" / architecture


def build(target: str, architecture: str) -> None:
    """The architecture is "any" or "all", as dpkg-buildpackage calls them."""
    # debhelper writes into the source, and into the folder above it.
    copy = workshop(architecture) / "vcx"
    shutil.rmtree(copy, ignore_errors=True)
    copy_source(copy)
    call(["dpkg-buildpackage", f"--build={architecture}", "--no-sign"],
         cwd=copy,
         env=os.environ | {"DH_QUIET": "1",
                           "XDG_CACHE_HOME": str(CACHE.parent),
                           "VCX_BUILD_DIR": str(copy.with_name("build"))})
    shutil.copyfile(copy.with_name(Path(target).name), target)
    write_inputs(Path(target), source_files())
    note(f"built {Path(target).absolute()}")
