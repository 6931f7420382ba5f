# SPDX-License-Identifier: GPL-2.0-or-later
"""What the guest's RDMA devices have counted."""

from pathlib import Path

# That of an adapter, and that of Soft-RoCE.
SENT = ["counters/port_xmit_packets", "hw_counters/sent_pkts"]


def packets_sent() -> int | None:
    """Return None if there is no device to ask."""
    counts = [int(path.read_text()) for name in SENT for path in
              Path("/sys/class/infiniband").glob(f"*/ports/*/{name}")]
    return sum(counts) if counts else None
