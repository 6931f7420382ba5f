# SPDX-License-Identifier: GPL-2.0-or-later
"""Make a working subnet of the nodes' InfiniBand ports.

A guest is saved before this, since its switch is new in each run.
"""

import functools
import re
from collections.abc import Sequence

from .agent_link import nonsense
from .guest import Vm
from .parallel import as_finished


def guid_of(guest: Vm, segment: int) -> str:
    guid = guest.found.get(f"VCX_GUID_{segment}", "")
    if not re.fullmatch(r"0x[0-9a-f]{16}", guid):
        raise nonsense("a malformed GUID")
    return guid


def lids_of(guests: Sequence[Vm]) -> list[dict[str, int]]:
    """For each subnet, the LID that each GUID is to have."""
    machine = guests[0].machine
    subnets: dict[int, dict[str, int]] = {}
    for segment in machine.segments:
        subnets.setdefault(machine.card_of(segment), {}).update(
            (guid_of(guest, segment), guest.machine.station_on(segment))
            for guest in guests)
    return list(subnets.values())


def form(guests: Sequence[Vm]) -> None:
    """Each step waits for all nodes, or the next would run into a time-out.

    OpenSM ignores queries during its first sweep, and IPoIB repeats its
    request to join only after seconds.
    """
    machine = guests[0].machine
    if machine.link != "ib":
        return
    if machine.has_opensm:
        list(as_finished([functools.partial(guest.link.call, "await_links")
                          for guest in guests]))
        guests[0].link.call("manage_subnets", lids=lids_of(guests),
                            ports_per_subnet=machine.ports)
    list(as_finished([guest.join_subnet for guest in guests]))
