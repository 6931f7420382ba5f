# SPDX-License-Identifier: GPL-2.0-or-later
"""The Ethernet segments between the nodes of one run."""

import contextlib
import dataclasses
import socket
from collections.abc import Iterator, Sequence

from . import bridge
from .logs import Log
from .machine import Machine
from .qemu import BARE_MACHINE, paused_qemu

# A Unix socket's default holds less than one window of RoCE packets.
SOCKET_BUFFER = 1 << 20


@dataclasses.dataclass(frozen=True)
class Plug:
    """What attaches one node to one segment."""

    # The value of -netdev, without an ID.
    netdev: str
    # The node's QEMU inherits both.  Our ends of the sockets are then closed.
    sockets: Sequence[socket.socket] = ()
    files: Sequence[int] = ()


def slirp(machine: Machine, segment: int) -> Plug:
    """For a node that is alone: libslirp answers at the network's .2."""
    if segment:
        network = Machine().address_on(segment).network
        return Plug(f"user,restrict=on,net={network}")
    restrict = "off" if machine.internet else "on"
    return Plug(",".join(["user", f"restrict={restrict}", *machine.slirp]))


def stream(end: socket.socket) -> Plug:
    return Plug(f"stream,addr.type=fd,addr.str={end.fileno()}", sockets=[end])


def cable(stack: contextlib.ExitStack) -> list[socket.socket]:
    ends = [stack.enter_context(end) for end in socket.socketpair()]
    for end in ends:
        end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, SOCKET_BUFFER)
    return ends


def private_segment(stack: contextlib.ExitStack, nodes: int) -> list[Plug]:
    """Join two nodes or more, until stack ends.  Return each one's plug."""
    if nodes == 2:
        return [stream(end) for end in cable(stack)]

    # QEMU's hub has no back-pressure, so no guest's main loop runs it.
    cables = [cable(stack) for _ in range(nodes)]
    words = list(BARE_MACHINE)
    for node, (_, port) in enumerate(cables):
        words += ["-netdev", f"{stream(port).netdev},id=node{node}", "-netdev",
                  f"hubport,id=port{node},hubid=0,netdev=node{node}"]
    log = stack.enter_context(Log())
    stack.enter_context(paused_qemu(
        words, log, [port for _, port in cables])
    ).execute("cont")
    return [stream(end) for end, _ in cables]


def attach(stack: contextlib.ExitStack, machines: Sequence[Machine],
           segment: int) -> list[Plug]:
    if segment < len(machines[0].bridges):
        taps = [stack.enter_context(bridge.tap(machine, segment))
                for machine in machines]
        return [Plug(f"tap,fd={fd}", files=[fd]) for fd in taps]
    if len(machines) == 1:
        return [slirp(machines[0], segment)]
    return private_segment(stack, len(machines))


@contextlib.contextmanager
def wired(machines: Sequence[Machine]) -> Iterator[list[Sequence[Plug]]]:
    """Yield each node's plugs, of which it has one for each segment."""
    with contextlib.ExitStack() as stack:
        yield list(zip(*(attach(stack, machines, segment)
                         for segment in machines[0].segments)))
