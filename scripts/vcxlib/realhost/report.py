# SPDX-License-Identifier: GPL-2.0-or-later
"""The text of a selftest, for people who cannot see the machine."""

import contextlib
import os
import platform
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TextIO

from ..common.errors import VcxError
from . import CORE, OURS, capabilities, tools
from .function import Function
from .module import MODULES
from .port import Port

PACKAGES = ["vcx-ib-dkms", "libibverbs1", "ibverbs-providers"]
# MACs, GUIDs, GIDs and IP addresses, but neither PCI addresses nor versions.
ADDRESSES = re.compile(
    r"\b[\da-f]{1,4}(:[\da-f]{1,4}){3,}\b"
    r"|(?<![\w:])(?=:*[\da-f])[\da-f:]*::[\da-f:.]*(?!\w)"
    r"|(?<![\w.])\d{1,3}(\.\d{1,3}){3}(?!\.?\w)", re.IGNORECASE)


def anonymous(line: str) -> str:
    return ADDRESSES.sub("[address]", line)


def package_versions() -> str:
    versions = []
    for package in PACKAGES:
        with contextlib.suppress(tools.ToolError):
            versions.append(" ".join(
                tools.run("dpkg-query", "--show", package).split()))
    return ", ".join(versions)


def listing(facts: dict[str, str]) -> list[str]:
    return [f"{name}: {value or '-'}" for name, value in facts.items()]


def attributes(folder: Path, *names: str) -> dict[str, str]:
    return {name: tools.read(folder / name) for name in names}


def system_name() -> str:
    try:
        return platform.freedesktop_os_release()["PRETTY_NAME"]
    except OSError:
        return ""


def system_facts() -> list[str]:
    system = os.uname()
    return listing({
        "system": system_name(),
        "kernel": f"{system.release} {system.version} {system.machine}",
        **attributes(Path("/proc/sys/kernel"), "tainted"),
        **attributes(Path("/sys/kernel/security"), "lockdown"),
        "packages": package_versions(),
        **attributes(MODULES, f"{CORE}/taint", f"{OURS}/taint",
                     f"{OURS}/parameters/devices",
                     f"{OURS}/parameters/mkey_cache")})


def card_facts(function: Function, device: Path) -> list[str]:
    is_virtual = (function.path / "physfn").exists()
    return listing({
        "function": f"{function}, {'virtual' if is_virtual else 'physical'}",
        **attributes(function.path, "vendor", "device", "revision",
                     "subsystem_vendor", "subsystem_device",
                     "current_link_speed", "current_link_width",
                     "iommu_group/type"),
        **attributes(device, "fw_ver"),
        **attributes(device / "ports/1", "link_layer", "state", "phys_state",
                     "rate")})


def counters(device: Path) -> list[str]:
    return listing({path.name: tools.read(path) for path
                    in sorted(device.glob("ports/1/hw_counters/*"))})


def capability_pages(port: Port) -> list[str]:
    try:
        pages = capabilities.read(port)
    except VcxError as error:
        return [f"they cannot be read: {error}"]
    return [line for name, rows in pages.items()
            for line in (f"{name}:", *rows)]


class Report:
    """Markdown that reaches the disk as it grows, should the machine die."""

    def __init__(self, file: TextIO) -> None:
        self._file = file
        file.write("# vcx selftest\n")

    def add(self, title: str, lines: Iterable[str]) -> None:
        self._write("", f"## {title}", "", "```", *lines, "```")

    def add_slowly(self, title: str, lines: Iterable[str]) -> None:
        """The last line tells how far a machine came before it died."""
        self._write("", f"## {title}", "", "```")
        for line in lines:
            self._write(line)
        self._write("```")

    def _write(self, *lines: str) -> None:
        print(*lines, sep="\n", file=self._file, flush=True)
        os.fsync(self._file.fileno())
