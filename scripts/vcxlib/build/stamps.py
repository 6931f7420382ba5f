# SPDX-License-Identifier: GPL-2.0-or-later
"""Which parts are built, as far as one can tell without ninja."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from .keys import first_source_key, qemu_options, source_key
from .paths import BUILD, CACHE, KERNELS, QEMU, initramfs_of
from .util import holds, write_if_changed

STAMPS = BUILD / "built"
# The parts that runs need, each with a file that it makes.  source_key()
# covers all that they are made from.
PRODUCTS = {"qemu": QEMU, "programs": BUILD / "images/loopback-write",
            **{part: initramfs_of(name) for name, part in KERNELS.items()}}
# Like guest-root, these name a folder of the cache that a part is made from.
OTHER_RECORDS = {"debug-guest": ["images/debug-kernel"],
                 "newest-guest": ["images/newest-root"],
                 "oldest-guest": ["images/oldest-root"],
                 "newest-debug-guest": ["images/newest-debug-kernel"]}


def are_built(parts: Sequence[str], key: str) -> bool:
    # Only ninja knows whether the user's own tree has changed.
    if "qemu" in parts and "qemu_source" in qemu_options():
        return False
    return all(part in PRODUCTS and PRODUCTS[part].exists()
               and holds(STAMPS / part, key) for part in parts)


def ingredients_of(part: str) -> list[Path]:
    """The entries of the cache from which a part was built."""
    records = ["guest-root", *OTHER_RECORDS.get(part, [])]
    return [Path((BUILD / name).read_text().partition("\n")[0])
            for name in records]


def are_current(parts: Sequence[str]) -> bool:
    """Whether ninja would do nothing.  Asking it takes a second."""
    def is_newest(part: str) -> bool:
        ingredients = ingredients_of(part)
        files = [PRODUCTS[part], BUILD / "build.ninja", *ingredients]
        built = (STAMPS / part).stat().st_mtime_ns
        return (all(path.parent == CACHE for path in ingredients)
                and all(path.stat().st_mtime_ns <= built for path in files))

    try:
        return (are_built(parts, first_source_key())
                and all(map(is_newest, parts)))
    except FileNotFoundError:
        return False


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
    if source_key() != key:
        # There is no telling which source the products are from.
        for part in PRODUCTS:
            (STAMPS / part).unlink(missing_ok=True)
        return
    for part in PRODUCTS.keys() & parts:
        write_if_changed(STAMPS / part, key)
        (STAMPS / part).touch()
