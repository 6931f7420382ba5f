# SPDX-License-Identifier: GPL-2.0-or-later
"""`vcx barrier`: the guests of one run wait for each other.

In guests that stay up, each `vcx exec` is a party with a name.  A party on
all nodes has barriers of its own, and the others meet at common ones.
"""

import threading

from ..common.errors import VcxError

# Guests choose the names, so they must not be able to fill our memory.
MOST_NAMES = 10_000


class Barriers:
    def __init__(self, nodes: int) -> None:
        self._nodes = nodes
        self._arrivals: dict[tuple[str, str], list[int]] = {}
        self._apart: set[str] = set()
        self._ended: dict[str, set[int]] = {}
        self._changed = threading.Condition()

    def set_apart(self, party: str) -> None:
        self._apart.add(party)

    def wait(self, node: int, name: str, party: str = "") -> None:
        """Return once every node has reached it as often as this one."""
        key = (party if party in self._apart else "", name)
        with self._changed:
            if key not in self._arrivals and len(self._arrivals) == MOST_NAMES:
                raise VcxError(f"there are {MOST_NAMES} barriers already")
            arrivals = self._arrivals.setdefault(key, [0] * self._nodes)
            arrivals[node] += 1
            self._changed.notify_all()
            try:
                self._await_others(arrivals, node, name, party)
            finally:
                # With nobody waiting, its state can be dropped.
                if len(set(arrivals)) == 1 \
                        and self._arrivals.get(key) is arrivals:
                    del self._arrivals[key]

    def _await_others(self, arrivals: list[int], node: int, name: str,
                      party: str) -> None:
        lap = arrivals[node]
        while late := {other for other, count in enumerate(arrivals)
                       if count < min(lap, arrivals[node])}:
            if gone := late & self._ended.get(party, set()):
                # Or a later command would not wait for this node.
                arrivals[node] -= 1
                raise VcxError(f"node {min(gone)} ended without coming to "
                               f"the barrier '{name}'")
            self._changed.wait()

    def end(self, node: int, party: str = "") -> None:
        """Record that this node will reach no more of a party's barriers."""
        with self._changed:
            self._ended.setdefault(party, set()).add(node)
            self._changed.notify_all()
