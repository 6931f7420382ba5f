# SPDX-License-Identifier: GPL-2.0-or-later
"""The settings of a guest, and the names and addresses that they give it."""

import dataclasses
import os
from ipaddress import IPv4Interface
from pathlib import Path

DRIVERS = ["vcx", "mlx5", "rxe"]
LINKS = ["eth", "ib"]
SUBNET_MANAGERS = ["opensm", "none"]
ROOTS = ["guest", "host"]
MKEY_CACHE_MODES = ["warm", "cold", "off"]
ACCELERATORS = ["auto", "tcg", "kvm"]

# libslirp's own addresses.
GATEWAY = "10.0.2.2"
FIRST_ADDRESS = IPv4Interface("10.0.2.15/24")
MOST_NODES = 16
MOST_ADAPTERS = 8
MOST_PORTS = 2


@dataclasses.dataclass(frozen=True)
class Share:
    """A directory of the host that the guest sees at the same path."""

    path: Path
    read_only: bool = False
    # Another path that leads to it, through links.
    alias: Path | None = None


@dataclasses.dataclass(frozen=True)
class Machine:
    driver: str = "vcx"
    # A name, or the absolute path of a build directory.
    kernel: str = "stock"
    root: str = "guest"
    packages: list[str] = dataclasses.field(default_factory=list)
    # In bytes.
    memlock: int | None = None
    gdb: bool = False
    fresh_boot: bool = False
    mkey_cache: str = "warm"
    device: dict[str, str] = dataclasses.field(default_factory=dict)
    link: str = "eth"
    subnet_manager: str = "opensm"
    node: int = 0
    nodes: int = 1
    # Each port of a card counts as an adapter.
    adapters: int = 1
    ports: int = 1
    # Every node's address on the first segment, if --address was given.
    addresses: list[IPv4Interface] = dataclasses.field(default_factory=list)
    # The host's bridge for each of the first segments.
    bridges: list[str] = dataclasses.field(default_factory=list)
    mtu: int = 9000
    # None leaves it to the subnet manager's broadcast group.
    ipoib_mtu: int | None = None
    cpus: int = 2
    memory: str = "2G"
    accel: str = "auto"
    internet: bool = False
    pcap: Path | None = None
    # More options for the user-mode netdev, such as "guestfwd=...".
    slirp: list[str] = dataclasses.field(default_factory=list)
    shares: list[Share] = dataclasses.field(default_factory=list)
    append: list[str] = dataclasses.field(default_factory=list)
    qemu_args: list[str] = dataclasses.field(default_factory=list)

    @property
    def segments(self) -> range:
        """Adapter K of every node is on segment K."""
        return range(self.adapters)

    def card_of(self, segment: int) -> int:
        """A card's segments have IP networks of their own, but one switch."""
        return segment // self.ports

    def peers_on(self, segment: int) -> list[IPv4Interface]:
        """Each segment has the network that follows the previous one's."""
        first = self.addresses or [shifted(FIRST_ADDRESS, node)
                                   for node in range(self.nodes)]
        return [shifted(each, segment * each.network.num_addresses)
                for each in first]

    def address_on(self, segment: int) -> IPv4Interface:
        return self.peers_on(segment)[self.node]

    def station_on(self, segment: int) -> int:
        """The end of the MAC address.

        On InfiniBand it is also the LID and the switch's port, so it must
        differ between the ports of a card.
        """
        port = segment % self.ports if self.link == "ib" else 0
        return port * MOST_NODES + self.node + 1

    def mac_on(self, segment: int) -> str:
        # Other launchers may be there, whose addresses differ from ours.
        if self.bridges:
            return "52:76:" + self.address_on(segment).ip.packed.hex(":")
        return (f"52:54:00:76:{0x63 + segment:02x}:"
                f"{self.station_on(segment):02x}")

    @property
    def peers(self) -> list[str]:
        return [str(each.ip) for each in self.peers_on(0)]

    @property
    def address(self) -> str:
        return self.peers[self.node]

    @property
    def own_addresses(self) -> list[str]:
        """ADDRESS/PREFIX for each adapter."""
        return [str(self.address_on(segment)) for segment in self.segments]

    @property
    def adapter_ids(self) -> list[str]:
        return [self.device.get("id", f"vcx{segment}")
                for segment in self.segments]

    @property
    def variables(self) -> dict[str, str]:
        """The command's variables, besides those that the agent finds."""
        peers = {f"VCX_PEERS_{segment}":
                 " ".join(str(each.ip) for each in self.peers_on(segment))
                 for segment in self.segments}
        return {"VCX_NODE": str(self.node), "VCX_HOSTS": ",".join(self.hosts),
                "VCX_ADAPTERS": str(self.adapters), "VCX_LINK": self.link,
                "VCX_PEERS": peers["VCX_PEERS_0"], **peers}

    @property
    def hosts(self) -> list[str]:
        """Every node's host name, in order."""
        return (["vcx"] if self.nodes == 1 else
                [f"node{node}" for node in range(self.nodes)])

    @property
    def host(self) -> str:
        return self.hosts[self.node]

    @property
    def memory_bytes(self) -> int:
        return int(self.memory[:-1]) << {"M": 20, "G": 30}[self.memory[-1]]

    @property
    def title(self) -> str:
        """The guest's name in messages."""
        return f"node {self.node}" if self.nodes > 1 else "the guest"

    @property
    def label(self) -> str:
        """The prefix of messages about this guest."""
        return f"node {self.node}: " if self.nodes > 1 else ""

    def label_of(self, adapter: str) -> str:
        """The prefix of messages about one of its adapters."""
        return self.label + (f"{adapter}: " if self.adapters > 1 else "")

    @property
    def has_adapter(self) -> bool:
        return self.driver != "rxe"

    @property
    def has_opensm(self) -> bool:
        """Whether vcx runs it, on node 0."""
        return self.link == "ib" and self.subnet_manager == "opensm"

    @property
    def managing(self) -> range:
        """The adapters of this node that run OpenSM: one for each switch."""
        return self.segments[::self.ports] if self.has_opensm \
            and not self.node else range(0)

    def guid_on(self, segment: int) -> str:
        """As the adapter derives it."""
        digits = self.mac_on(segment).replace(":", "")
        return f"0x{digits[:6]}0300{digits[6:]}"

    def lids_on(self, segment: int) -> dict[str, int]:
        """Each GUID's LID, for all the nodes that a subnet could have."""
        if "mac" in self.device:
            return {}
        nodes = [dataclasses.replace(self, node=node)
                 for node in range(MOST_NODES)]
        return {node.guid_on(each): node.station_on(each)
                for each in range(segment, segment + self.ports)
                for node in nodes}

    @property
    def mounts(self) -> dict[str, Share]:
        """The shares by tag, outer directories first."""
        ordered = sorted(self.shares, key=lambda share: share.path)
        return {f"share{i}": share for i, share in enumerate(ordered)}

    @property
    def exposed(self) -> list[Path]:
        """The host directories that the guest can write."""
        return [Path(os.path.realpath(share.path)) for share in self.shares
                if not share.read_only]


def node_file(path: Path, node: int) -> Path:
    """Node 0 gets the name that was asked for; the others add a number."""
    return path.with_name(f"{path.name}.{node}") if node else path


def capture_files(machine: Machine) -> list[Path]:
    """Return the file of --pcap for each segment, or none."""
    if not machine.pcap:
        return []
    path = node_file(machine.pcap, machine.node)
    return [path.with_name(f"{path.name}.net{segment}") if segment else path
            for segment in machine.segments]


def shifted(address: IPv4Interface, distance: int) -> IPv4Interface:
    return IPv4Interface((address.ip + distance, address.network.prefixlen))
