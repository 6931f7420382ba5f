# SPDX-License-Identifier: GPL-2.0-or-later
"""The options of `vcx run`, `shell` and `up`, and the words that they take."""

import math
import os
import re
import threading
from argparse import ArgumentTypeError
from pathlib import Path

from ..build.paths import KERNELS
from ..common.errors import unknown
from ..common.parser import Parser, plain
from ..vm.machine import (ACCELERATORS, DRIVERS, LINKS, MKEY_CACHE_MODES,
                          MOST_ADAPTERS, MOST_NODES, MOST_PORTS, ROOTS,
                          SUBNET_MANAGERS, Machine, Share)
from . import values, wiring
from .values import between

LEAST_MEMORY_MIB = 256
DRIVER_ALIASES = {"vcx-ib": "vcx", "mlx5-ib": "mlx5", "rdma-rxe": "rxe",
                  "soft-roce": "rxe", "softroce": "rxe"}
HAZARDS = ["source-changed", "key-in-use", "unfenced-read", "unfenced-umr",
           "too-many-reads", "mtu-mismatch", "mtu-too-large"]


def drivers(words: str) -> list[str]:
    def one(word: str) -> str:
        name = DRIVER_ALIASES.get(plain(word), plain(word))
        if name not in DRIVERS:
            raise unknown("driver", word, DRIVERS)
        return name

    return [one(word) for word in words.split(",")]


def hazard_ids(words: str) -> list[str]:
    names = re.findall(r"[^,;+\s]+", words)
    for word in names or [words]:
        if plain(word) not in HAZARDS:
            raise unknown("hazard", word, HAZARDS)
    return list(map(plain, names))


def seconds(word: str) -> float:
    if (length := values.duration(word)) is None:
        raise ArgumentTypeError(f"'{word}' is not a number of seconds, or a "
                                "time such as 5m or 1h30m")
    return min(length, threading.TIMEOUT_MAX / 2)


def memory_size(word: str) -> str:
    mib = math.ceil((values.size(word, bare_unit="M") or 0) / (1 << 20))
    if mib < LEAST_MEMORY_MIB:
        raise ArgumentTypeError(f"'{word}' is not a size of at least "
                                f"{LEAST_MEMORY_MIB}M, such as 512M or 4G")
    return f"{mib}M"


def memlock(word: str) -> int | None:
    if plain(word) in ("unlimited", "infinity"):
        return None
    # A bare number is in KiB, as for `ulimit -l`.
    if (size := values.size(word, bare_unit="K")) is None:
        raise ArgumentTypeError(f"'{word}' is not 'unlimited' or a size such "
                                "as 64K or 8M")
    return size


def kernel(word: str) -> str:
    if word not in KERNELS and os.path.isdir(word):
        return os.path.realpath(word)
    if plain(word) not in KERNELS:
        raise unknown("kernel", word, [*KERNELS, "a kernel build directory"])
    return plain(word)


def package_names(words: str) -> list[str]:
    for word in words.split(","):
        if not re.fullmatch(r"[a-z0-9][a-z0-9.+-]*[a-z0-9+]", word.lower()):
            raise ArgumentTypeError(f"'{word}' is not the name of a Debian "
                                    "package")
    return words.lower().split(",")


def assignment(word: str) -> tuple[str, str]:
    key, equals, value = word.partition("=")
    if not (key and equals):
        raise ArgumentTypeError(f"'{word}' is not KEY=VALUE")
    return key, value


def property_value(key: str, value: str) -> str:
    """Convert sizes and times for QEMU, which checks all other values."""
    if value[-1:].isalpha():
        size, length = values.size(value, "B"), values.duration(value)
        if key.endswith("-memory") and size is not None:
            return str(size)
        if key.endswith("-ms") and length is not None:
            return str(round(length * 1000))
    return value


def properties(words: str) -> list[tuple[str, str]]:
    return [(key, property_value(key, value))
            for key, value in map(assignment, words.split(","))]


def share(word: str) -> Share:
    name, colon, mode = word.rpartition(":")
    # A directory's name may end in anything but ":ro".
    if not (colon and mode.lower() in ("ro", "rw")) \
            or mode != "ro" and os.path.isdir(word):
        name, mode = word, "rw"
    path = Path(os.path.abspath(name))
    if not path.is_dir():
        raise ArgumentTypeError(f"'{word}' is not a directory, with an "
                                "optional :ro or :rw")
    return Share(path, mode.lower() == "ro")


def guest_name(word: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,39}", word, re.ASCII):
        raise ArgumentTypeError(f"'{word}' is not up to 40 letters, digits, "
                                "dots and dashes")
    return word


def add_system_options(parser: Parser, own_kernels: bool) -> None:
    """Add the options that decide what has to be built."""
    summary = ("stock is Debian 13's (default), oldest Debian 12's and newest "
               "Debian's newest backport; debug and newest-debug add KASAN, "
               "lockdep and KUnit")
    if own_kernels:
        parser.add_argument("--kernel", metavar="|".join([*KERNELS, "DIR"]),
                            type=kernel, default="stock",
                            help=f"{summary}; DIR is your own build")
    else:
        parser.add_argument("--kernel", choices=KERNELS, default="stock",
                            help=summary)
    parser.add_argument("--package", metavar="NAME", type=package_names,
                        action="extend", default=[],
                        help="add a Debian package to the guest")


def add_command_options(parser: Parser) -> None:
    """Add the options that `vcx exec` has too."""
    add = parser.add_argument
    add("--env", metavar="KEY=VALUE", type=assignment, action="append",
        default=[], help="set an environment variable for the command")
    add("--user", metavar="USER[:GROUP]", type=values.account,
        help="run as this host user or numeric ID instead of root")


def add_options(parser: Parser, timeout: float) -> None:
    default = Machine()
    add = parser.add_argument
    add("--driver", metavar="|".join(DRIVERS), type=drivers,
        default=[default.driver],
        help="vcx_ib (default), stock mlx5_ib, or Soft-RoCE on virtio-net; "
             "a comma list gives one for each node")
    add("--nodes", metavar="N", type=between(1, MOST_NODES),
        help="start N networked guests, each running the command")
    add("--adapters", metavar="N", type=between(1, MOST_ADAPTERS), default=1,
        help="adapters per node, each on its own network; default: 1")
    add("--ports", metavar="N", type=between(1, MOST_PORTS), default=1,
        help="ports per adapter, on one switch so that they can be bonded; "
             "default: 1")
    add("--link", metavar="|".join(LINKS), type=wiring.link,
        help="the ports' link layer: Ethernet with RoCE (default), or "
             "InfiniBand")
    add("--subnet-manager", choices=SUBNET_MANAGERS,
        help="with --link ib: run OpenSM on node 0 (default), or leave that "
             "to you")
    add("--bridge", metavar="NAME", type=wiring.listed, action="extend",
        default=[], help="join the nodes to this bridge of the host; a comma "
                         "list gives one for each adapter")
    add("--address", metavar="ADDRESS/PREFIX", type=wiring.addresses,
        action="extend", default=[],
        help="the first node's IPv4 address, or a comma list of every "
             f"node's; default: {default.address_on(0)}")
    add_system_options(parser, own_kernels=True)
    add("--root", choices=ROOTS, default=default.root,
        help="the guest's root file system: Debian 13 (default), or the "
             "host's own files, read-only")
    add("--memlock", metavar="SIZE", type=memlock,
        help="limit on pinned memory, even for root; default: unlimited")
    add("--mkey-cache", choices=MKEY_CACHE_MODES, default=default.mkey_cache,
        help="the driver's cache of memory keys: prefilled (default), empty "
             "at the start, or bypassed")
    add("--check", action="store_true",
        help="use worst-case timing, and report misuse of RDMA (hazards) "
             "that a card would usually hide")
    add("--allow-hazard", metavar="ID", type=hazard_ids, action="extend",
        default=[], help="ignore this hazard: " + ", ".join(HAZARDS))
    add("--check-seed", metavar="N", type=between(0, 2**32 - 1),
        help="seed for the delays that --check chooses; default: 0")
    add("--fault", metavar="RULE", action="append", default=[],
        help="arm a fault rule just before the command starts")
    add("--device", metavar="KEY=VALUE,...", type=properties,
        action="extend", default=[], help="set properties of the adapter")
    add("--mtu", metavar="N",
        help=f"the interface's MTU; default: {default.mtu}, or a bridge's if "
             "less; IPoIB has 2044, and takes connected mode for more")
    add("--cpus", metavar="N", type=between(1, 255), default=default.cpus,
        help="virtual CPUs per node; default: %(default)s")
    add("--memory", metavar="SIZE", type=memory_size, default=default.memory,
        help="RAM per node; default: %(default)s")
    add("--accel", choices=ACCELERATORS, default=default.accel,
        help="default: auto, which is KVM if usable and otherwise TCG")
    add("--timeout", metavar="TIME", type=seconds, default=timeout,
        help="time limit for the command, such as 90 or 5m; 0 for none; "
             f"default: {timeout}")
    add_command_options(parser)
    add("--share", metavar="PATH[:ro|:rw]", type=share, action="append",
        default=[], help="share another host directory, at the same path")
    add("--name", type=guest_name,
        help="the name by which exec, down, fault and show find the guest")
    add("--console", metavar="FILE", type=Path,
        help="save the guest kernel's messages in FILE")
    add("--pcap", metavar="FILE", type=Path,
        help="capture the guest's network traffic in FILE")
    add("--append", metavar="ARGS", action="append", default=[],
        help="add to the kernel's command line")
    add("--qemu-arg", metavar="ARG", action="append", default=[],
        help="add one word to QEMU's command line")
    add("--internet", action="store_true",
        help="let the guest reach the host and the internet")
    add("--allow-splat", action="store_true",
        help="do not fail on a kernel oops or warning")
    add("--fresh-boot", action="store_true",
        help="boot the kernel, rather than resume a saved guest")
    add("--gdb", action="store_true",
        help="start paused, and say how to attach a debugger")
    add("--print-command", action="store_true",
        help="print a QEMU command line for this guest, and boot nothing")
