# SPDX-License-Identifier: GPL-2.0-or-later
"""The Ethernet segment between the nodes of one run."""

import contextlib
import socket
from collections.abc import Iterator

from .logs import Log
from .machine import stream_arguments
from .qemu import BARE_MACHINE, paused_qemu

# A Unix socket's default holds less than one window of RoCE packets.
SOCKET_BUFFER = 1 << 20


def cable(stack: contextlib.ExitStack) -> list[socket.socket]:
    ends = [stack.enter_context(end) for end in socket.socketpair()]
    for end in ends:
        end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, SOCKET_BUFFER)
    return ends


@contextlib.contextmanager
def segment(nodes: int) -> Iterator[list[socket.socket]]:
    """Yield each node's end of its cable."""
    with contextlib.ExitStack() as stack:
        if nodes == 2:
            yield cable(stack)
            return

        # QEMU's hub has no back-pressure, so no guest's main loop runs it.
        cables = [cable(stack) for _ in range(nodes)]
        words = list(BARE_MACHINE)
        for node, (_, port) in enumerate(cables):
            words += [*stream_arguments(f"node{node}", port.fileno()),
                      "-netdev",
                      f"hubport,id=port{node},hubid=0,netdev=node{node}"]
        log = stack.enter_context(Log())
        stack.enter_context(paused_qemu(
            words, log, [port for _, port in cables])
        ).execute("cont")
        yield [plug for plug, _ in cables]
