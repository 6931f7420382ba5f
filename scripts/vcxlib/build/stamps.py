# SPDX-License-Identifier: GPL-2.0-or-later
"""Which parts are built, as far as one can tell while ninja is busy."""

import contextlib
from collections.abc import Iterator, Sequence

from .keys import qemu_options, source_key
from .paths import BUILD, DEBUG_INITRAMFS, INITRAMFS, NEWEST_INITRAMFS, QEMU
from .util import holds, write_if_changed

STAMPS = BUILD / "built"
# The parts that runs need, each with a file that it makes.  source_key()
# covers all that they are made from.
PRODUCTS = {"qemu": QEMU, "guest": INITRAMFS, "debug-guest": DEBUG_INITRAMFS,
            "newest-guest": NEWEST_INITRAMFS,
            "programs": BUILD / "images/loopback-write"}


def are_built(parts: Sequence[str], key: str) -> bool:
    # Only ninja knows whether the user's own tree has changed.
    if "qemu" in parts and "qemu_source" in qemu_options():
        return False
    return all(part in PRODUCTS and PRODUCTS[part].exists()
               and holds(STAMPS / part, key) for part in parts)


@contextlib.contextmanager
def stamping(parts: Sequence[str], has_new_options: bool) -> Iterator[None]:
    """Surround a build, for which the caller has locked the folder."""
    key = source_key()
    STAMPS.mkdir(exist_ok=True)
    # Parts have files in common, so this build may change any stale one.
    for part in PRODUCTS:
        if has_new_options or not holds(STAMPS / part, key):
            (STAMPS / part).unlink(missing_ok=True)
    yield
    for part in PRODUCTS.keys() & parts:
        write_if_changed(STAMPS / part, key)
