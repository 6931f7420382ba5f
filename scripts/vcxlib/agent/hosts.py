# SPDX-License-Identifier: GPL-2.0-or-later
"""What tells this guest from others: its name, its ID and its host key."""

import os
import socket
from pathlib import Path

from .rdma import run

LOOPBACK = "127.0.0.1 localhost\n::1 localhost\n"
CORE_PATTERN = Path("/proc/sys/kernel/core_pattern")


def name_hosts(own: str, addresses: dict[str, str]) -> None:
    socket.sethostname(own)
    Path("/etc/hostname").write_text(f"{own}\n")
    # RDMA needs the adapter's address, so its own name is no loopback either.
    Path("/etc/hosts").write_text(LOOPBACK + "".join(
        f"{address} {name}\n" for name, address in addresses.items()))
    # Nodes share their folder, where each would write to the same "core".
    if len(addresses) > 1 and CORE_PATTERN.exists():
        CORE_PATTERN.write_text("core.%h.%p")


def make_identity() -> None:
    """Make anew what images/install-packages has kept out of the cache."""
    if (machine_id := Path("/etc/machine-id")).exists():
        machine_id.write_text(f"{os.urandom(16).hex()}\n")
    # An emulated CPU takes seconds to find a key for RSA.
    if Path("/usr/sbin/sshd").exists():
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f",
            "/etc/ssh/ssh_host_ed25519_key")
