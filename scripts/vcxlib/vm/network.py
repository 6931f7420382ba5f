# SPDX-License-Identifier: GPL-2.0-or-later
"""The segments between the nodes of one run."""

import contextlib
import dataclasses
import os
from collections.abc import Iterator, Sequence

from . import bridge
from .machine import Machine


@dataclasses.dataclass(frozen=True)
class Plug:
    """What attaches one node to one segment."""

    # The value of -netdev, without an ID.
    netdev: str
    # The node's QEMU inherits them.
    files: Sequence[int] = ()


def is_alone(machine: Machine) -> bool:
    """Whether an adapter needs no switch, as InfiniBand always does."""
    return machine.nodes == machine.ports == 1 and machine.link == "eth"


def slirp(machine: Machine, segment: int) -> Plug:
    """For a node that is alone: libslirp answers at the network's .2."""
    if segment:
        network = Machine().address_on(segment).network
        return Plug(f"user,restrict=on,net={network}")
    restrict = "off" if machine.internet else "on"
    return Plug(",".join(["user", f"restrict={restrict}", *machine.slirp]))


def fabric(stack: contextlib.ExitStack) -> Plug:
    """Create a fabric for the nodes.  The first QEMU initialises its file."""
    file = os.memfd_create("fabric", os.MFD_CLOEXEC | os.MFD_ALLOW_SEALING)
    stack.callback(os.close, file)
    return Plug(f"fabric,path=/proc/self/fd/{file}", files=[file])


def attach(stack: contextlib.ExitStack, machines: Sequence[Machine],
           segment: int, previous: list[Plug]) -> list[Plug]:
    if segment < len(machines[0].bridges):
        taps = [stack.enter_context(bridge.tap(machine, segment))
                for machine in machines]
        return [Plug(f"tap,fd={fd}", files=[fd]) for fd in taps]
    if is_alone(machines[0]):
        return [slirp(machines[0], segment)]
    if segment % machines[0].ports:
        return previous
    return [fabric(stack)] * len(machines)


@contextlib.contextmanager
def wired(machines: Sequence[Machine]) -> Iterator[list[Sequence[Plug]]]:
    """Yield each node's plugs, of which it has one for each segment."""
    with contextlib.ExitStack() as stack:
        segments: list[list[Plug]] = [[]]
        for segment in machines[0].segments:
            segments.append(attach(stack, machines, segment, segments[-1]))
        yield list(zip(*segments[1:]))
