# SPDX-License-Identifier: GPL-2.0-or-later
"""Make working subnets of the nodes' InfiniBand ports.

OpenSM takes long to start, so node 0 does that before it is saved.  Its link
is down until all nodes are there, since the switch is new in each run and
OpenSM must not change a node that has yet to be saved.
"""

import functools
from collections.abc import Sequence

from .guest import Vm
from .parallel import as_finished


def set_managing_links(guest: Vm, up: bool) -> None:
    for segment in guest.machine.managing:
        guest.qmp.execute("set_link", up=up,
                          name=guest.machine.adapter_ids[segment])


def form(guests: Sequence[Vm]) -> None:
    """Each step waits for all nodes, or the next would run into a time-out.

    OpenSM ignores queries during its first sweep, and IPoIB repeats its
    request to join only after seconds.
    """
    machine = guests[0].machine
    if machine.link != "ib":
        return
    if machine.has_opensm:
        set_managing_links(guests[0], up=True)
        list(as_finished([functools.partial(guest.link.call, "await_links")
                          for guest in guests]))
        guests[0].link.call("await_sweeps")
    list(as_finished([guest.join_subnet for guest in guests]))
