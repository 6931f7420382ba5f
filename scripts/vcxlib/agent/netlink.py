# SPDX-License-Identifier: GPL-2.0-or-later
"""What `ip` and udev would do for us; the host's root need have neither."""

import errno
import os
import socket
import struct

NETLINK_KOBJECT_UEVENT = 15
KERNEL_UEVENTS = 1
LONGEST_MESSAGE = 1 << 16

# The rest is from <linux/rtnetlink.h> and the headers that it includes.
RTM_NEWLINK, RTM_NEWADDR, RTM_NEWROUTE = 16, 20, 24
NLM_F_REQUEST, NLM_F_ACK, NLM_F_REPLACE, NLM_F_CREATE = 1, 4, 0x100, 0x400
IFF_UP = 1
IFLA_MTU = 4
IFA_LOCAL = 2
RTA_GATEWAY = 5
RT_TABLE_MAIN, RTPROT_BOOT, RT_SCOPE_UNIVERSE, RTN_UNICAST = 254, 3, 0, 1

NLMSGHDR = struct.Struct("IHHII")
RTATTR = struct.Struct("HH")
IFINFOMSG = struct.Struct("BxHiII")
IFADDRMSG = struct.Struct("BBBBI")
RTMSG = struct.Struct("8BI")


def attribute(kind: int, value: bytes) -> bytes:
    """All our values have four bytes, so none needs padding."""
    return RTATTR.pack(RTATTR.size + len(value), kind) + value


def request(kind: int, body: bytes, flags: int = 0) -> None:
    header = NLMSGHDR.pack(NLMSGHDR.size + len(body), kind,
                           NLM_F_REQUEST | NLM_F_ACK | flags, 0, 0)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW,
                       socket.NETLINK_ROUTE) as kernel:
        kernel.send(header + body)
        error, = struct.unpack_from("i", kernel.recv(LONGEST_MESSAGE),
                                    NLMSGHDR.size)
    if error:
        raise OSError(-error, os.strerror(-error))


def set_up(index: int, mtu: int | None = None) -> None:
    request(RTM_NEWLINK,
            IFINFOMSG.pack(socket.AF_UNSPEC, 0, index, IFF_UP, IFF_UP)
            + (attribute(IFLA_MTU, struct.pack("I", mtu)) if mtu else b""))


def replace_address(index: int, address: str, prefix_length: int) -> None:
    request(RTM_NEWADDR,
            IFADDRMSG.pack(socket.AF_INET, prefix_length, 0, RT_SCOPE_UNIVERSE,
                           index)
            + attribute(IFA_LOCAL, socket.inet_aton(address)),
            NLM_F_CREATE | NLM_F_REPLACE)


def replace_default_route(gateway: str) -> None:
    request(RTM_NEWROUTE,
            RTMSG.pack(socket.AF_INET, 0, 0, 0, RT_TABLE_MAIN, RTPROT_BOOT,
                       RT_SCOPE_UNIVERSE, RTN_UNICAST, 0)
            + attribute(RTA_GATEWAY, socket.inet_aton(gateway)),
            NLM_F_CREATE | NLM_F_REPLACE)


class Uevents:
    """What the kernel says of devices from now on."""

    def __init__(self) -> None:
        self._socket = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW,
                                     NETLINK_KOBJECT_UEVENT)
        self._socket.bind((0, KERNEL_UEVENTS))

    def next(self) -> list[bytes] | None:
        """Return an event's KEY=VALUE words, or None if some were lost."""
        try:
            return self._socket.recv(LONGEST_MESSAGE).split(b"\0")
        except OSError as error:
            if error.errno != errno.ENOBUFS:
                raise
            return None
