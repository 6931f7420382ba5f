# SPDX-License-Identifier: GPL-2.0-or-later
"""The options for clusters and for guests that stay up, and their effects."""

import contextlib
import re
from argparse import ArgumentTypeError, Namespace
from collections.abc import Iterator, Sequence
from typing import Any

from ..common.errors import note, unknown
from ..common.parser import Parser
from ..vm import ssh
from ..vm.guest import Vm
from ..vm.machine import Machine
from ..vm.session import session
from .doctor import HOST_PROVIDER
from .machines import machines_from
from .options import add_command_options, guest_name, seconds


def node_number(word: str) -> int:
    if not (match := re.fullmatch(r"(?:node ?)?([0-9]{1,9})", word.lower())):
        raise ArgumentTypeError(f"'{word}' is not a node, such as 0 or node0")
    return int(match[1])


def add_label_option(parser: Parser) -> None:
    parser.add_argument("--label", action="store_true",
                        help="start each line of output with the node's name")


def add_cluster_options(parser: Parser) -> None:
    parser.add_argument("--on", metavar="N", type=node_number,
                        help="run the command on this node only")
    parser.add_argument("--ssh", action="store_true",
                        help="let every node log in to every other")
    add_label_option(parser)


def add_exec_options(parser: Parser) -> None:
    add = parser.add_argument
    add("--name", type=guest_name, help="which guests, if several are up")
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--node", "--on", metavar="N", type=node_number,
                       help="run the command on this node; default: 0")
    where.add_argument("--all", action="store_true",
                       help="run the command on every node")
    add_label_option(parser)
    add("--timeout", metavar="TIME", type=seconds,
        help="time limit, such as 90 or 5m; 0 for none; default: 600, or none "
             "on a terminal")
    add_command_options(parser)


def machines_for(options: Namespace) -> list[Machine]:
    if options.ssh and options.root != "host":
        options.package = [*options.package, ssh.PACKAGE]
    machines = machines_from(options)
    if (options.on or 0) >= len(machines):
        raise unknown("node for --on", str(options.on),
                      map(str, range(len(machines))))
    return machines


@contextlib.contextmanager
def guests_for(options: Namespace, machines: Sequence[Machine],
               **settings: Any) -> Iterator[list[Vm]]:
    if options.root == "host" and not HOST_PROVIDER.exists():
        note("programs will find no RDMA device unless the host has libmlx5, "
             "from the package ibverbs-providers")
    with session(machines, faults=options.fault, name=options.name,
                 console=options.console, allow_splat=options.allow_splat,
                 **settings) as guests:
        yield guests


def logins_for(options: Namespace, guests: Sequence[Vm]) -> ssh.Logins | None:
    if not options.ssh:
        return None
    logins = ssh.Logins(guests, dict(options.env))
    logins.admit(options.user)
    return logins
