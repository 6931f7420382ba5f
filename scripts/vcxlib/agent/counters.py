# SPDX-License-Identifier: GPL-2.0-or-later
"""Read the packet counters of the guest's RDMA devices."""

from .rdma import DEVICES

# The counter's name on the adapter, and on Soft-RoCE.
SENT = ["counters/port_xmit_packets", "hw_counters/sent_pkts"]


def packets_sent() -> int | None:
    """Return None if there is no device to ask."""
    texts = [path.read_text().strip() for name in SENT
             for path in DEVICES.glob(f"*/ports/*/{name}")]
    # A port that cannot count may say so in words.
    counts = [int(text) for text in texts if text.isdecimal()]
    return sum(counts) if counts else None
