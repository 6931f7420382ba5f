# SPDX-License-Identifier: GPL-2.0-or-later
"""The firmware's capability pages, without what would identify a function."""

import contextlib
import struct
from collections.abc import Mapping
from typing import NamedTuple

from ..common.errors import VcxError
from ..common.parser import describe
from . import DEBUGFS, OURS, devx
from .port import Port

QUERY_HCA_CAP = 0x100
CURRENT_VALUES = 1
# The opcode and the modifier.
QUERY = struct.Struct(">H4xH8x")
ANSWER_HEADER, ANSWER_PAGE = 16, 4096
# Linux names only these bytes; the rest might identify the card.
KEPT_BYTES = 256
DWORD, ROW = 4, 16


class Page(NamedTuple):
    type: int
    # Its name in the kernel's mlx5_ifc.h.
    layout: str
    # The offset and width, in bits, of each field that is blanked.
    identifiers: Mapping[str, tuple[int, int]] = {}


# Those of flow tables and device memory are left out, as they hold addresses.
PAGES = {
    "general": Page(0x00, "cmd_hca_cap", {"vhca_id": (0x30, 16),
                                          "sf_base_id": (0x6f0, 16)}),
    "ethernet": Page(0x01, "per_protocol_networking_offload_caps"),
    "paging": Page(0x02, "odp_cap"),
    "atomic": Page(0x03, "atomic_caps"),
    "roce": Page(0x04, "roce_cap"),
    "qos": Page(0x0c, "qos_cap"),
    "general-2": Page(0x20, "cmd_hca_cap_2", {"sw_vhca_id": (0x222, 14)}),
}


def from_debugfs(port: Port) -> dict[int, bytes]:
    text = (DEBUGFS / f"mlx5/{port.parent.name}/capabilities").read_text()
    lines = (line.partition(" ") for line in text.splitlines())
    return {int(kind, 0): bytes.fromhex(words) for kind, _, words in lines}


def from_firmware(ask: devx.Ask) -> dict[int, bytes]:
    def query(page: Page) -> dict[int, bytes]:
        command = QUERY.pack(QUERY_HCA_CAP, page.type << 1 | CURRENT_VALUES)
        answer = ask(command, ANSWER_HEADER + ANSWER_PAGE)
        return {page.type: answer[ANSWER_HEADER:]}

    general, *others = PAGES.values()
    found = query(general)
    for page in others:
        # Firmware refuses the pages that it does not have.
        with contextlib.suppress(OSError):
            found |= query(page)
    return found


def anonymous(page: Page, data: bytes) -> bytes:
    bits = int.from_bytes(data[:KEPT_BYTES].ljust(KEPT_BYTES, b"\0"))
    for offset, width in page.identifiers.values():
        bits &= ~((1 << width) - 1 << 8 * KEPT_BYTES - offset - width)
    return bits.to_bytes(KEPT_BYTES)


def as_rows(found: Mapping[int, bytes]) -> dict[str, list[str]]:
    """Format each page in lines that are too short for a mailer to wrap."""
    kept = {name: anonymous(page, found.get(page.type, b""))
            for name, page in PAGES.items()}
    return {name: [data[start:start + ROW].hex(" ", DWORD)
                   for start in range(0, KEPT_BYTES, ROW)]
            for name, data in kept.items() if any(data)}


def read(port: Port) -> dict[str, list[str]]:
    """An error's text is fit for a report: it does not name the device."""
    try:
        if port.driver == OURS:
            return as_rows(from_debugfs(port))
        with devx.firmware(port.device.name) as ask:
            return as_rows(from_firmware(ask))
    except OSError as error:
        raise VcxError(f"{OURS}'s file in debugfs: {error.strerror}"
                       if port.driver == OURS else describe(error)) from None
