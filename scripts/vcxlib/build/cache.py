# SPDX-License-Identifier: GPL-2.0-or-later
"""Folders that all checkouts share, named after their inputs."""

import hashlib
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

from ..errors import note
from ..paths import CACHE
from .util import locked


def cached(name: str, inputs: Sequence[Path], what: str,
           make: Callable[[Path], None], resume: bool = False) -> Path:
    """Return the folder that make() fills, calling it only if need be.

    The folder gets its name once it is complete and never changes after.
    With resume, make() finds what an interrupted call left.
    """
    digest = hashlib.sha256()
    for path in inputs:
        digest.update(hashlib.sha256(path.read_bytes()).digest())
    folder = CACHE / f"{name}-{digest.hexdigest()[:12]}"
    if folder.exists():
        return folder

    with locked(CACHE / name):
        if not folder.exists():
            note(f"preparing {what} in {folder}")
            partial = CACHE / f"{name}.partial"
            if not resume:
                shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir(exist_ok=True)
            make(partial)
            partial.rename(folder)
    return folder
