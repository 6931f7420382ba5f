# SPDX-License-Identifier: GPL-2.0-or-later
"""The options that shape the nodes' network, such as `--link`."""

import re
from argparse import ArgumentTypeError, Namespace
from ipaddress import IPv4Interface, IPv4Network

from ..common.errors import VcxError, unknown
from ..common.parser import plain
from ..vm import bridge
from ..vm.machine import FIRST_ADDRESS, LINKS, MOST_ADAPTERS, Machine, shifted
from .values import between

LEAST_MTU, MOST_MTU, MOST_IPOIB_MTU = 1280, 9978, 65520
LINK_ALIASES = {"ethernet": "eth", "roce": "eth", "infiniband": "ib"}
# Properties that must differ between the adapters of a node.
OWN_PROPERTIES = ["addr", "bus", "id", "mac"]
NOT_FOR_HOSTS = [IPv4Network(each) for each in
                 ("0.0.0.0/8", "127.0.0.0/8", "224.0.0.0/3")]


def listed(words: str) -> list[str]:
    return re.findall(r"[^,\s]+", words) or [words]


def link(word: str) -> str:
    name = LINK_ALIASES.get(plain(word), plain(word))
    if name not in LINKS:
        raise unknown("link layer", word, LINKS)
    return name


def addresses(words: str) -> list[IPv4Interface]:
    def one(word: str) -> IPv4Interface:
        try:
            return IPv4Interface(word if "/" in word else f"{word}/{usual}")
        except ValueError:
            raise ArgumentTypeError(f"'{word}' is not an IPv4 address such "
                                    "as 192.168.7.10/24") from None

    # One prefix will do for a whole list.
    given = re.search(r"/([^,\s]*)", words)
    usual = given[1] if given else FIRST_ADDRESS.network.prefixlen
    return [one(word) for word in listed(words)]


def fits_a_host(address: IPv4Interface, network: IPv4Network) -> bool:
    ends = (network[0], network[-1]) if network.num_addresses > 2 else ()
    return (address.network == network and address.ip not in ends
            and not any(address.ip in each for each in NOT_FOR_HOSTS))


def check_addresses(machine: Machine) -> None:
    for segment in machine.segments:
        peers = machine.peers_on(segment)
        for node, address in enumerate(peers):
            if not fits_a_host(address, peers[0].network):
                raise VcxError(f"--address would give node {node} {address}, "
                               f"which no host in {peers[0].network} can have")


def addresses_from(options: Namespace, nodes: int) -> list[IPv4Interface]:
    """Return every node's address, or none if --address was not given."""
    chosen: list[IPv4Interface] = options.address
    if len(chosen) not in (0, 1, nodes) or len(set(chosen)) < len(chosen):
        raise VcxError("--address needs the first node's address, or a "
                       f"different one for each of the {nodes}")
    try:
        if len(chosen) == 1:
            chosen = [shifted(chosen[0], node) for node in range(nodes)]
        check_addresses(Machine(nodes=nodes, addresses=chosen,
                                adapters=options.adapters * options.ports))
    except ValueError:
        raise VcxError(f"after --address {chosen[0]} there is no room for "
                       "all nodes and adapters") from None
    return chosen


def mtu_from(options: Namespace) -> int:
    """Default to the usual MTU, or less if a bridge carries less."""
    if options.link == "ib":
        return Machine().mtu
    mtu: int = options.mtu or max(LEAST_MTU, min([Machine().mtu, *(
        bridge.narrowest(name)["mtu"] for name in options.bridge)]))
    for name in options.bridge:
        bridge.mtu_for(name, mtu)
    return mtu


def take_ports(options: Namespace) -> None:
    """Let --device ports=2 mean --ports 2, which adds the second function."""
    if dict(options.device).get("ports") == "2":
        options.ports = 2
    options.device = [pair for pair in options.device
                      if pair not in (("ports", "1"), ("ports", "2"))]


def take_link(options: Namespace) -> None:
    """Let --device link=ib mean --link ib, which also forms the subnet."""
    if word := dict(options.device).get("link"):
        if options.link not in (None, link(word)):
            raise VcxError(f"--link {options.link} does not go with --device "
                           f"link={word}")
        options.link = link(word)
    options.link = options.link or Machine().link
    options.device = [pair for pair in options.device if pair[0] != "link"]


def take_mtu(options: Namespace) -> None:
    """Make --mtu a number, once the link layer has decided its range."""
    if options.mtu is None:
        return
    name, most = (("InfiniBand", MOST_IPOIB_MTU) if options.link == "ib"
                  else ("Ethernet", MOST_MTU))
    try:
        options.mtu = between(LEAST_MTU, most)(str(options.mtu))
    except (ArgumentTypeError, ValueError) as error:
        raise VcxError(f"argument --mtu: on {name}, {error}") from None


def check_infiniband(options: Namespace) -> None:
    if "rxe" in options.driver:
        raise VcxError("--driver rxe runs only on Ethernet; with --link ib, "
                       "choose from vcx, mlx5")
    for name in "internet", "bridge":
        if getattr(options, name):
            raise VcxError(f"--{name} needs Ethernet, and cannot be combined "
                           "with --link ib")
    if dict(options.device).get("vfs", "0") != "0":
        raise VcxError("--device vfs needs Ethernet, and cannot be combined "
                       "with --link ib")


def check_ports(options: Namespace) -> None:
    if options.internet:
        raise VcxError("--internet cannot be combined with --ports 2")
    if options.adapters * options.ports > MOST_ADAPTERS:
        raise VcxError(f"a node can have {MOST_ADAPTERS} ports at most")
    if "rxe" in options.driver:
        raise VcxError("--driver rxe has no card for --ports; choose from "
                       "vcx, mlx5")


def check(options: Namespace) -> None:
    if options.link == "ib":
        check_infiniband(options)
    elif options.subnet_manager:
        raise VcxError("--subnet-manager needs --link ib")
    if options.ports > 1:
        check_ports(options)
    if options.internet and (options.bridge or options.address):
        raise VcxError("--internet cannot be combined with --bridge or "
                       "--address")
    if options.print_command and options.bridge:
        raise VcxError("--print-command cannot be combined with --bridge, "
                       "whose tap devices the launcher has to create")
    if len(options.bridge) > options.adapters:
        raise VcxError(f"--bridge names {len(options.bridge)} bridges, which "
                       f"takes --adapters {len(options.bridge)}")
    for key, _ in options.device:
        if key in OWN_PROPERTIES and options.adapters * options.ports > 1:
            raise VcxError(f"--device {key} is for a single adapter")
