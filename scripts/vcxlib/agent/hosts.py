# SPDX-License-Identifier: GPL-2.0-or-later
"""The guest's name, and those of the other nodes."""

import socket
from pathlib import Path

LOOPBACK = "127.0.0.1 localhost\n::1 localhost\n"


def name_hosts(own: str, addresses: dict[str, str]) -> None:
    socket.sethostname(own)
    Path("/etc/hostname").write_text(f"{own}\n")
    # RDMA needs the adapter's address, so its own name is no loopback either.
    Path("/etc/hosts").write_text(LOOPBACK + "".join(
        f"{address} {name}\n" for name, address in addresses.items()))
