# SPDX-License-Identifier: GPL-2.0-or-later
"""The cache: directories that all checkouts share, named by their inputs."""

import contextlib
import hashlib
import os
import secrets
import shutil
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from ..common.errors import VcxError, note
from .paths import BUNDLED, CACHE
from .usage import hold
from .util import locked, require_network

Input = Path | str


def digest_of(inputs: Iterable[Input]) -> str:
    """Hash words and the contents of files."""
    digest = hashlib.sha256()
    for each in inputs:
        data = (each.read_bytes() if isinstance(each, Path)
                else os.fsencode(each))
        digest.update(hashlib.sha256(data).digest())
    return digest.hexdigest()[:12]


def place_of(name: str, inputs: Iterable[Input]) -> Path:
    return CACHE / f"{name}-{digest_of(inputs)}"


@contextlib.contextmanager
def workplace(name: str, resume: bool) -> Iterator[Path]:
    partial = CACHE / f"{name}.partial"
    if resume:
        partial.mkdir(exist_ok=True)
        yield partial
        return

    for stale in partial.parent.glob(f"{partial.name}*"):
        shutil.rmtree(stale, ignore_errors=True)
    # A new name: the children of a killed build may still be writing.
    partial = partial.with_name(f"{partial.name}-{secrets.token_hex(4)}")
    partial.mkdir()
    try:
        yield partial
    finally:
        # The build may have failed by filling the disk, so free the space.
        shutil.rmtree(partial, ignore_errors=True)


def cached(name: str, inputs: Iterable[Input], what: str,
           make: Callable[[Path], object], *, resume: bool = False,
           downloads: bool = True) -> Path:
    """Return the folder that make() fills, calling it only if need be.

    The folder gets its name once it is complete and never changes after.
    With resume, make() finds what an interrupted call left.
    """
    folder = place_of(name, inputs)
    if (BUNDLED / folder.name).exists():
        return BUNDLED / folder.name
    if hold(folder, what):
        return folder
    if downloads:
        require_network(what)

    try:
        with locked(CACHE / name, f"preparing {what}"):
            if not folder.exists():
                note(f"preparing {what} in {folder}")
                with workplace(name, resume) as partial:
                    make(partial)
                    partial.rename(folder)
            hold(folder, what)
    except OSError as error:
        raise VcxError(f"cannot prepare {what} in {CACHE}: {error}") from None
    return folder
