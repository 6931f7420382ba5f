# SPDX-License-Identifier: GPL-2.0-or-later
"""Add the device to a QEMU source tree, and build that.

The tree that gets built is made of links, so the original stays as it is.
"""

import dataclasses
import itertools
import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from ..common.errors import VcxError, note
from . import debian, ingredients
from .paths import BUILD, IMAGES, SOURCE
from .util import holds, link, mirror, output, write_if_changed

LINKS = {
    "hw/rdma": SOURCE / "hw-rdma",
    "include/hw/rdma": SOURCE / "include",
    "qapi/rdma.json": SOURCE / "hw-rdma/rdma.json",
    "qapi/fabric.json": SOURCE / "hw-rdma/fabric/fabric.json",
    "tests/qtest/rdma": SOURCE / "qtest",
    "configs/devices/x86_64-softmmu/vcx.mak": IMAGES / "qemu-devices.mak",
}

# All changes to QEMU: a file, a line in it, and our line to put before that.
INSERTIONS = [
    ("hw/Kconfig", r"source rtc/Kconfig", "source rdma/Kconfig"),
    ("hw/meson.build", r"subdir\('rtc'\)", "subdir('rdma')"),
    ("meson.build", r" +'hw/rtc',", "    'hw/rdma',"),
    ("meson.build", r"subdir\('tests/qtest/fuzz'\)",
     "subdir('tests/qtest/rdma')"),
    ("qapi/meson.build", r" +'rocker',", "    'rdma',"),
    ("qapi/qapi-schema.json", r"\{ 'include': 'rocker.json' \}",
     "{ 'include': 'rdma.json' }"),
    # The netdev "fabric".
    ("qapi/meson.build", r" +'introspect',", "  'fabric',"),
    ("qapi/qapi-schema.json", r"\{ 'include': 'net.json' \}",
     "{ 'include': 'fabric.json' }"),
    ("qapi/net.json", r"\{ 'include': 'sockets.json' \}",
     "{ 'include': 'fabric.json' }"),
    ("qapi/net.json", r" +\{ 'name': 'af-xdp', .*", "            'fabric',"),
    ("qapi/net.json", r" +'vhost-user': 'NetdevVhostUserOptions',",
     "    'fabric':   'NetdevFabricOptions',"),
    ("net/clients.h", r"#endif /\* QEMU_NET_CLIENTS_H \*/",
     "int net_init_fabric(const Netdev *netdev, const char *name,\n"
     "                    NetClientState *peer, Error **errp);\n"),
    ("net/net.c", r" +\[NET_CLIENT_DRIVER_HUBPORT\] .*",
     "        [NET_CLIENT_DRIVER_FABRIC]    = net_init_fabric,"),
    ("net/net.c", r' +"hubport",', '        "fabric",'),
]

LAYOUT_HEADERS = ["mlx5_ifc.h", "mlx5_ifc_fpga.h"]

FIRMWARE = ["seabios/bios-256k.bin", "qemu/kvmvapic.bin",
            "qemu/linuxboot_dma.bin", "qemu/pvh.bin"]
BUNDLED_FIRMWARE = "qemu-bundle/usr/local/share/qemu"

CONFIGURE = [
    "--target-list=x86_64-softmmu", "--without-default-features",
    "--enable-tcg", "--enable-kvm", "--enable-slirp", "--enable-virtfs",
    "--enable-attr", "--enable-trace-backends=log", "--enable-werror",
    "--enable-vhost-user", "--disable-download", "--disable-install-blobs",
    # Enough for backtraces, and much quicker to compile than full -g.
    "--disable-debug-info", "--extra-cflags=-g1",
]

PROGRESS_INTERVAL = 15
# In place of a path, this stands for the QEMU of Debian's backports.
BACKPORT = "backport"


@dataclasses.dataclass(frozen=True)
class Flavour:
    folder: Path
    options: Sequence[str]

    @property
    def tree(self) -> Path:
        return self.folder / "qemu-tree"

    @property
    def objects(self) -> Path:
        return self.folder / "qemu"


# Only what `vcx run` needs, since every fresh checkout waits for it.
SMALL = Flavour(BUILD, ["--without-default-devices", "--disable-fdt",
                        "--with-devices-x86_64=vcx"])
# For VMs that people already have, with the host's firmware packages.
PACKAGED = Flavour(BUILD / "packaged", [
    "--enable-fdt=system", "--enable-linux-aio", "--enable-pixman",
    "--enable-seccomp", "--enable-vnc", "--enable-tpm", "--enable-vhost-net",
    "--enable-vhost-kernel", "--with-pkgversion=vcx",
    "--prefix=/usr", "--sysconfdir=/etc", "--localstatedir=/var",
    "--disable-relocatable",
    "--firmwarepath=/usr/share/qemu:/usr/share/seabios:/usr/lib/ipxe/qemu"])


def environment(flavour: Flavour, source: str) -> dict[str, str]:
    tools = [ingredients.qemu_tools()]
    # A tree of the user's own brings these as wheels.
    if source == BACKPORT:
        tools.append(ingredients.qemu_backport_tools())
    return os.environ | {
        "PYTHONPATH": ":".join(f"{folder}/usr/lib/python3/dist-packages"
                               for folder in tools),
        "PYTHONPYCACHEPREFIX": str(BUILD / "pycache"),
        # Let ccache serve other checkouts.
        "CCACHE_BASEDIR": str(flavour.folder),
        "CCACHE_NOHASHDIR": "1",
    }


def graft(source: Path, tree: Path) -> None:
    for name, target in LINKS.items():
        link(tree / name, target)
    for name in LAYOUT_HEADERS:
        # A copy, so that its time stamp moves when its contents do.
        header = tree / "include/standard-headers/linux/mlx5" / name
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
        write_if_changed(tree / name, text)


def prepare(flavour: Flavour, chosen: str, extra_options: Sequence[str],
            env: Mapping[str, str]) -> None:
    """Bring the grafted tree and its configuration up to date."""
    is_own = chosen not in ("", BACKPORT)
    source = (Path(chosen) if is_own
              else ingredients.qemu_source(backport=chosen == BACKPORT))
    if not (source / "qapi/qapi-schema.json").exists():
        raise VcxError(f"{source} is not a QEMU source tree")
    options = [*CONFIGURE, *flavour.options, *extra_options]

    stamp = flavour.objects / "vcx-configured"
    # A tree that was pruned from the cache may come back in a newer version.
    version = "" if is_own else (source / debian.SOURCES).read_text()
    inputs = "\n".join([str(source), version, env["PYTHONPATH"],
                        str(INSERTIONS), *options])
    configured = holds(stamp, inputs)
    if not configured:
        for folder in flavour.objects, flavour.tree:
            shutil.rmtree(folder, ignore_errors=True)
    if is_own or not configured:
        mirror(source, flavour.tree)
    graft(source, flavour.tree)
    if not configured:
        note("configuring QEMU")
        flavour.objects.mkdir()
        compiler = "ccache gcc" if shutil.which("ccache") else "gcc"
        output([flavour.tree / "configure", "--python=/usr/bin/python3",
                f"--cc={compiler}", *options], cwd=flavour.objects, env=env)
        stamp.write_text(inputs)


def install_firmware() -> None:
    """Put the blobs where a QEMU in its build folder looks for them."""
    for name in FIRMWARE:
        blob = ingredients.qemu_tools() / "usr/share" / name
        link(SMALL.objects / BUNDLED_FIRMWARE / blob.name, blob)


def run_ninja(folder: Path, target: str, env: dict[str, str]) -> None:
    """Run QEMU's ninja, with a progress line now and then."""
    reported = time.monotonic()
    # Shown only on failure, since QEMU's meson says much when it runs again.
    said = []
    with subprocess.Popen(["ninja", target], cwd=folder, text=True,
                          env=env | {"NINJA_STATUS": "[%f/%t] "},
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


def build(flavour: Flavour, target: str, source: str,
          options: Sequence[str]) -> None:
    """The source is a path, BACKPORT, or empty for Debian's usual one."""
    env = environment(flavour, source)
    prepare(flavour, source, options, env)
    run_ninja(flavour.objects, target, env)
    if flavour is SMALL:
        install_firmware()
