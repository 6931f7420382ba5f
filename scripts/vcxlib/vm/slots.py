# SPDX-License-Identifier: GPL-2.0-or-later
"""Where on the PCI bus a card goes that has two ports or many VFs."""

from collections.abc import Mapping

# Above the slots that QEMU gives out, and below the disks.
FIRST_SLOT = 0x14
FUNCTIONS_PER_SLOT = 8
BAR_MIB = 32


def functions(ports: int, device: Mapping[str, str]) -> int:
    try:
        return ports * (1 + int(device.get("vfs", "0"), 0))
    except ValueError:
        # QEMU will say what is wrong with it.
        return ports


def needs_root_port(ports: int, device: Mapping[str, str]) -> bool:
    return (functions(ports, device) > FUNCTIONS_PER_SLOT
            and not device.keys() & {"bus", "addr"})


def root_ports(ports: int, device: Mapping[str, str],
               adapters: int) -> list[str]:
    """The BIOS knows nothing of VFs, so each port reserves room for them."""
    if not needs_root_port(ports, device):
        return []
    return [f"pcie-root-port,id=card{card},addr={FIRST_SLOT + card:x},"
            f"chassis={FIRST_SLOT + card},io-reserve=0,"
            f"pref64-reserve={functions(ports, device) * BAR_MIB}M"
            for card in range(adapters // ports)]


def place(ports: int, device: Mapping[str, str],
          adapter: int) -> dict[str, str]:
    """Return the properties that put an adapter in its place."""
    card, port = divmod(adapter, ports)
    pairing = {"ports": str(ports), "multifunction": "on"} if ports > 1 else {}
    if needs_root_port(ports, device):
        return pairing | {"bus": f"card{card}", "addr": f"0.{port}"}
    return pairing and pairing | {"addr": f"{FIRST_SLOT + card:x}.{port}"}
