# SPDX-License-Identifier: GPL-2.0-or-later
"""All nodes writing to all others at once, with the program crowd."""

import time
from collections.abc import Sequence

from ..vm.guest import Vm
from .lab import Job

NODES = 8
QPS_A_PEER = 32
# As in wire-bw.
MESSAGE, MTU = 64 << 10, 4096
MESSAGES_A_QP = 32


def replies(introductions: Sequence[Sequence[str]]) -> list[str]:
    """Given each node's lines for its peers, return what each is to read."""
    return ["".join(lines[node - (node > peer)] + "\n"
                    for peer, lines in enumerate(introductions)
                    if peer != node)
            for node in range(len(introductions))]


class AllToAll:
    def __init__(self, guests: Sequence[Vm]) -> None:
        self._peers = len(guests) - 1
        self._orders = 0
        command = f"crowd {QPS_A_PEER} {MESSAGE} {self._peers} {MTU}"
        self._jobs = [Job(guest, command) for guest in guests]
        self._tell(replies([job.lines(self._peers) for job in self._jobs]))

    def _tell(self, texts: Sequence[str]) -> None:
        """Return when each has answered."""
        self._orders += 1
        for job, text in zip(self._jobs, texts):
            job.write(text)
        for job in self._jobs:
            job.lines(self._peers + self._orders)

    def bandwidth(self, messages: int = MESSAGES_A_QP) -> float:
        """In MiB/s, of all nodes together."""
        nodes, start = len(self._jobs), time.perf_counter()
        self._tell([f"stream {messages}\n"] * nodes)
        seconds = time.perf_counter() - start
        self._tell(["check\n"] * nodes)
        moved = nodes * self._peers * QPS_A_PEER * messages * MESSAGE
        return moved / seconds / (1 << 20)

    def finish(self) -> None:
        for job in self._jobs:
            job.finish()
