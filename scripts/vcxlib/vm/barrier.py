# SPDX-License-Identifier: GPL-2.0-or-later
"""`vcx barrier`: the guests of one run wait for each other."""

import collections
import threading

from ..common.errors import VcxError

# Guests choose the names, so they must not be able to fill our memory.
MOST_NAMES = 10_000


class Barriers:
    def __init__(self, nodes: int) -> None:
        self._arrivals: dict[str, list[int]] = collections.defaultdict(
            lambda: [0] * nodes)
        self._ended: set[int] = set()
        self._changed = threading.Condition()

    def wait(self, node: int, name: str) -> None:
        """Return once every node has come here as often as this one."""
        with self._changed:
            if name not in self._arrivals and \
                    len(self._arrivals) == MOST_NAMES:
                raise VcxError(f"there are {MOST_NAMES} barriers already")
            arrivals = self._arrivals[name]
            arrivals[node] += 1
            lap = arrivals[node]
            self._changed.notify_all()
            while late := {other for other, count in enumerate(arrivals)
                           if count < lap}:
                if gone := late & self._ended:
                    raise VcxError(f"node {min(gone)} ended without coming "
                                   f"to the barrier '{name}'")
                self._changed.wait()

    def end(self, node: int) -> None:
        """Say that this node will come to no more barriers."""
        with self._changed:
            self._ended.add(node)
            self._changed.notify_all()
