# SPDX-License-Identifier: GPL-2.0-or-later
"""Graft the device onto a QEMU tree and build it.

The tree that gets built is made of links, so the original stays as it is.
"""

import itertools
import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from ..errors import VcxError, note
from ..paths import BUILD, IMAGES, QEMU_BUILD, QEMU_TREE, SOURCE
from . import ingredients
from .util import holds, link, mirror, output, write_if_changed

LINKS = {
    "hw/rdma": SOURCE / "hw-rdma",
    "include/hw/rdma": SOURCE / "include",
    "qapi/rdma.json": SOURCE / "hw-rdma/rdma.json",
    "tests/qtest/rdma": SOURCE / "qtest",
    "configs/devices/x86_64-softmmu/vcx.mak": IMAGES / "qemu-devices.mak",
}

# The whole patch: a file, the line before which ours goes, and ours.
INSERTIONS = [
    ("hw/Kconfig", r"source rtc/Kconfig", "source rdma/Kconfig"),
    ("hw/meson.build", r"subdir\('rtc'\)", "subdir('rdma')"),
    ("meson.build", r" +'hw/rtc',", "    'hw/rdma',"),
    ("meson.build", r"subdir\('tests/qtest/fuzz'\)",
     "subdir('tests/qtest/rdma')"),
    ("qapi/meson.build", r" +'rocker',", "    'rdma',"),
    ("qapi/qapi-schema.json", r"\{ 'include': 'rocker.json' \}",
     "{ 'include': 'rdma.json' }"),
]

LAYOUT_HEADERS = ["mlx5_ifc.h", "mlx5_ifc_fpga.h"]

FIRMWARE = ["seabios/bios-256k.bin", "qemu/kvmvapic.bin",
            "qemu/linuxboot_dma.bin", "qemu/pvh.bin"]

CONFIGURE = [
    "--target-list=x86_64-softmmu", "--without-default-features",
    "--without-default-devices", "--with-devices-x86_64=vcx",
    "--enable-tcg", "--enable-kvm", "--enable-slirp", "--enable-virtfs",
    "--enable-attr", "--enable-trace-backends=log", "--enable-werror",
    "--disable-fdt", "--disable-download", "--disable-install-blobs",
    # Enough for backtraces, and much quicker to compile than full -g.
    "--disable-debug-info", "--extra-cflags=-g1",
]

PROGRESS_INTERVAL = 15


def environment() -> dict[str, str]:
    packages = ingredients.qemu_tools() / "usr/lib/python3/dist-packages"
    return os.environ | {
        "PYTHONPATH": str(packages),
        "PYTHONPYCACHEPREFIX": str(BUILD / "pycache"),
        # Let ccache serve other checkouts.
        "CCACHE_BASEDIR": str(BUILD),
        "CCACHE_NOHASHDIR": "1",
    }


def graft(source: Path) -> None:
    for name, target in LINKS.items():
        link(QEMU_TREE / name, target)
    for name in LAYOUT_HEADERS:
        # A copy, so that its time stamp moves when its contents do.
        header = QEMU_TREE / "include/standard-headers/linux/mlx5" / name
        header.parent.mkdir(exist_ok=True)
        original = ingredients.guest_root().headers / "include/linux/mlx5"
        write_if_changed(header, (original / name).read_text())
    texts = {name: (source / name).read_text() for name, _, _ in INSERTIONS}
    for name, anchor, line in INSERTIONS:
        text = texts[name]
        match = re.search(f"^{anchor}$", text, re.MULTILINE)
        if not match:
            raise VcxError(f"{source / name} has no place for \"{line}\"")
        texts[name] = f"{text[:match.start()]}{line}\n{text[match.start():]}"
    for name, text in texts.items():
        write_if_changed(QEMU_TREE / name, text)


def prepare(own_source: Path | None, extra_options: Sequence[str]) -> None:
    """Bring the grafted tree and its configuration up to date."""
    source = own_source or ingredients.qemu_source()
    if not (source / "qapi/qapi-schema.json").exists():
        raise VcxError(f"{source} is not a QEMU source tree")
    tools = ingredients.qemu_tools()
    options = [*CONFIGURE, *extra_options]

    stamp = QEMU_BUILD / "vcx-configured"
    inputs = "\n".join([str(source), str(tools), str(INSERTIONS), *options])
    configured = holds(stamp, inputs)
    if not configured:
        for folder in QEMU_BUILD, QEMU_TREE:
            shutil.rmtree(folder, ignore_errors=True)
    if own_source or not configured:
        mirror(source, QEMU_TREE)
    graft(source)
    if not configured:
        note("configuring QEMU")
        QEMU_BUILD.mkdir()
        compiler = "ccache gcc" if shutil.which("ccache") else "gcc"
        output([QEMU_TREE / "configure", "--python=/usr/bin/python3",
                f"--cc={compiler}", *options],
               cwd=QEMU_BUILD, env=environment())
        stamp.write_text(inputs)


def install_firmware() -> None:
    """Put the blobs where a QEMU in its build folder looks for them."""
    folder = QEMU_BUILD / "qemu-bundle/usr/local/share/qemu"
    for name in FIRMWARE:
        blob = ingredients.qemu_tools() / "usr/share" / name
        link(folder / blob.name, blob)


def build(target: str) -> None:
    """Run QEMU's ninja, with a progress line now and then."""
    reported = time.monotonic()
    # Shown only on failure, since QEMU's meson says much when it runs again.
    said = []
    with subprocess.Popen(["ninja", target], cwd=QEMU_BUILD, text=True,
                          env=environment() | {"NINJA_STATUS": "[%f/%t] "},
                          errors="replace", stdout=subprocess.PIPE) as ninja:
        assert ninja.stdout
        for line in ninja.stdout:
            step = re.match(r"\[(\d+)/(\d+)\] ", line)
            if not step:
                said.append(line)
            elif time.monotonic() - reported > PROGRESS_INTERVAL:
                note(f"building QEMU, step {step[1]} of {step[2]}")
                reported = time.monotonic()
    if ninja.returncode:
        sys.stderr.writelines(itertools.dropwhile(
            lambda line: not line.startswith(("FAILED", "ninja:")), said))
        raise VcxError("QEMU does not build")
    install_firmware()
