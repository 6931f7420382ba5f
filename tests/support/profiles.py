# SPDX-License-Identifier: GPL-2.0-or-later
"""The adapters that stand in for real cards."""

from typing import NamedTuple


class Card(NamedTuple):
    properties: str
    device_id: int


CARDS = {
    "cx4lx": Card("profile=cx4lx", 0x1015),
    "cx5": Card("profile=cx5", 0x1017),
    "cx6": Card("profile=cx6", 0x101b),
    "cx6dx": Card("profile=cx6dx", 0x101d),
    "cx7": Card("profile=cx7", 0x1021),
    "vf": Card("profile=cx6dx,virtual-function=on", 0x101e),
}
