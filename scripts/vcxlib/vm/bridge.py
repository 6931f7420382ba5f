# SPDX-License-Identifier: GPL-2.0-or-later
"""`--bridge`: a port on one of the host's bridges for each node."""

import contextlib
import errno
import fcntl
import json
import os
import struct
import subprocess
from collections.abc import Iterator

from ..build.cache import digest_of
from ..common.errors import VcxError, printable
from ..common.tables import Row
from .machine import Machine

# From <linux/if_tun.h>.
TUNSETIFF = 0x400454ca
IFF_TAP, IFF_NO_PI, IFF_TUN_EXCL = 0x2, 0x1000, 0x8000
IFREQ = struct.Struct("16sH22x")
# A tap drops what does not fit, and RoCE sends whole windows at once.
QUEUE_LENGTH = 16384


def ip(*words: str) -> str:
    try:
        done = subprocess.run(["ip", *words], input="", capture_output=True,
                              text=True, errors="replace", check=False)
    except FileNotFoundError:
        raise VcxError("--bridge needs ip, from the package "
                       "iproute2") from None
    if done.returncode:
        raise VcxError(f"'ip {' '.join(words)}' failed: "
                       + printable(done.stderr.strip()))
    return done.stdout


def narrowest(bridge: str) -> Row:
    """Return whichever of a bridge and its ports has the least MTU."""
    links = json.loads(ip("-json", "-details", "link", "show"))
    bridges = {link["ifname"]: link for link in links
               if link.get("linkinfo", {}).get("info_kind") == "bridge"}
    if bridge not in bridges:
        raise VcxError(f"the host has no bridge '{bridge}'; " + (
            f"choose from {', '.join(bridges)}" if bridges else
            f"make one with: ip link add {bridge} up type bridge"))
    if "UP" not in bridges[bridge]["flags"]:
        raise VcxError(f"the bridge '{bridge}' is down; start it with: "
                       f"ip link set {bridge} up")
    ports = [link for link in links if link.get("master") == bridge]
    least: Row = min([*ports, bridges[bridge]], key=lambda link: link["mtu"])
    return least


def mtu_for(bridge: str, mtu: int) -> int:
    """Return the MTU of a new port: the bridge would take on a lower one."""
    link = narrowest(bridge)
    limit: int = link["mtu"]
    if limit < mtu:
        raise VcxError(f"the bridge '{bridge}' cannot carry an MTU of {mtu}, "
                       f"since '{link['ifname']}' has {limit}; raise that, or "
                       "lower --mtu")
    return limit


@contextlib.contextmanager
def new_tap(name: str, taken: str) -> Iterator[int]:
    """The kernel removes it with its last descriptor, however we end."""
    with contextlib.ExitStack() as stack:
        try:
            fd = os.open("/dev/net/tun", os.O_RDWR)
            stack.callback(os.close, fd)
            fcntl.ioctl(fd, TUNSETIFF, IFREQ.pack(
                name.encode(), IFF_TAP | IFF_NO_PI | IFF_TUN_EXCL))
        except OSError as error:
            if error.errno == errno.EBUSY:
                raise VcxError(taken) from None
            raise VcxError(
                f"--bridge cannot make a tap device: {error.strerror}; it "
                "needs /dev/net/tun and CAP_NET_ADMIN, as root has, or the "
                "owner of a namespace from 'unshare -rn'") from None
        yield fd


@contextlib.contextmanager
def tap(machine: Machine, segment: int) -> Iterator[int]:
    bridge, address = machine.bridges[segment], machine.address_on(segment).ip
    mtu = mtu_for(bridge, machine.mtu)
    # So a second launcher on this host cannot take the same address.
    mark = digest_of([bridge, str(address)])
    with new_tap(f"vcx{mark}", f"another guest on the bridge '{bridge}' has "
                 f"the address {address}; choose with --address") as fd:
        # Keep it high: a bridge adopts the lowest MAC address of its ports.
        mac = "fe:" + bytes.fromhex(mark)[1:].hex(":")
        ip("link", "set", f"vcx{mark}", "address", mac, "mtu", str(mtu),
           "txqueuelen", str(QUEUE_LENGTH), "master", bridge, "up")
        yield fd
