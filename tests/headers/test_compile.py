# SPDX-License-Identifier: GPL-2.0-or-later
"""The driver compiles and links against each kernel, with no warning."""

import re

import pytest

from vcxlib.build import ingredients, steps
from vcxlib.build.paths import BUILD, DRIVER
from vcxlib.build.util import locked, output

# Of the headers for arm64: which kernel, and the bits of a page offset.
ARM64 = [("oldest", 12), ("stock", 12), ("stock", 14), ("newest", 12),
         ("newest", 14)]


def amd64_folder(kernel):
    """Where the build has it, so that the work is done once."""
    folder = BUILD / ("module" if kernel == "stock" else f"{kernel}-module")
    ingredients.ROOTS[kernel]()
    with locked(BUILD / "build"):
        steps.kbuild(folder, kernel=kernel)
    return folder


def features(folder):
    return set(re.findall(r"HAVE_(\w+)",
                          (folder / "vcx_features.h").read_text()))


@pytest.mark.parametrize("kernel", ingredients.ROOTS)
def test_amd64(kernel):
    root, module = ingredients.ROOTS[kernel](), amd64_folder(kernel)
    magic = output(root.command(
        ["modinfo", "-F", "vermagic", module / "vcx_ib.ko"], module))
    assert magic.split()[0] == root.release


def test_amd64_probes_each_succeed_somewhere():
    """A probe with a mistake would always choose the fallback."""
    assert (set().union(*(features(amd64_folder(kernel))
                          for kernel in ingredients.ROOTS))
            == set(re.findall(r"#ifdef PROBE_(\w+)",
                              (DRIVER / "probes.c").read_text())))


def test_amd64_fields_are_where_the_newest_kernel_has_them():
    root = ingredients.newest_root()
    steps.kbuild_in(root, root.release, BUILD / "checked-fields",
                    "KCPPFLAGS=-DVCX_CHECK_FIELDS", target="compat.o")


@pytest.mark.parametrize("kernel, page_shift", ARM64)
def test_arm64(kernel, page_shift):
    root = ingredients.cross_root()
    flavour = "arm64" if page_shift == 12 else "arm64-16k"
    releases = sorted(
        (path.name for path in root.tree.glob(f"usr/lib/modules/*-{flavour}")),
        key=lambda name: [int(each) for each in re.findall(r"\d+", name)])
    release = releases[{"oldest": 0, "stock": -2, "newest": -1}[kernel]]
    config = (root.tree / f"usr/src/linux-headers-{release}"
              / "include/generated/autoconf.h").read_text()
    assert re.search(f"CONFIG_(ARM64_)?PAGE_SHIFT {page_shift}$", config, re.M)

    folder = BUILD / f"{kernel}-{flavour}-module"
    steps.kbuild_in(root, release, folder, "CROSS_COMPILE=aarch64-linux-gnu-")
    assert "AArch64" in output(root.command(
        ["aarch64-linux-gnu-readelf", "-h", folder / "vcx_ib.ko"], folder))
    assert (folder / "odp.o").exists(), "paging was left out"
