# SPDX-License-Identifier: GPL-2.0-or-later
"""The guest's identity: its host name, machine ID and ssh host key."""

import os
import socket
from pathlib import Path

from .rdma import run

LOOPBACK = "127.0.0.1 localhost\n::1 localhost\n"
CORE_PATTERN = Path("/proc/sys/kernel/core_pattern")


def name_hosts(own: str, addresses: dict[str, str]) -> None:
    socket.sethostname(own)
    Path("/etc/hostname").write_text(f"{own}\n")
    # Its own name resolves to the adapter, since RDMA cannot use 127.0.0.1.
    Path("/etc/hosts").write_text(LOOPBACK + "".join(
        f"{address} {name}\n" for name, address in addresses.items()))
    # Nodes share a directory, so each needs its own name for "core".
    if len(addresses) > 1 and CORE_PATTERN.exists():
        CORE_PATTERN.write_text("core.%h.%p")


def make_identity() -> None:
    """Generate the secrets that images/install-packages does not cache."""
    if (machine_id := Path("/etc/machine-id")).exists():
        machine_id.write_text(f"{os.urandom(16).hex()}\n")
    # An emulated CPU takes seconds to find a key for RSA.
    if Path("/usr/sbin/sshd").exists():
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f",
            "/etc/ssh/ssh_host_ed25519_key")
