# SPDX-License-Identifier: GPL-2.0-or-later
"""Ask the guest which process owns the QP that a hazard is reported for."""

import contextlib
import threading
from collections.abc import Mapping, Sequence

from ..common.errors import VcxError, printable
from ..common.tables import Row
from .agent_link import Link

# Short, because the guest may be hung.
DEADLINE = 30
# Ask in batches, since the size of an answer is limited.
QPS_AT_ONCE = 128


class Owners:
    """Asks once for each hazard, since a QP's number may be used again."""

    def __init__(self) -> None:
        self._link: Link | None = None
        self._devices: Mapping[str, str] = {}
        self._by_hazard: dict[tuple[str, int], object] = {}
        self._asking = threading.Lock()

    def watch(self, link: Link, devices: Mapping[str, str]) -> None:
        """Take the RDMA device of each adapter, by its ID."""
        link.call("watch_owners")
        self._link, self._devices = link, devices

    def add_to(self, adapter: str, hazards: Sequence[Row]) -> None:
        """Give each an "owner", if it is known."""
        with self._asking, contextlib.suppress(VcxError):
            # The agent knows only the RDMA device of the PF.
            new = [row for row in hazards if "vf" not in row
                   and (adapter, row["number"]) not in self._by_hazard]
            for start in range(0, len(new), QPS_AT_ONCE):
                self._ask(adapter, new[start:start + QPS_AT_ONCE])
        for row in hazards:
            owner = self._by_hazard.get((adapter, row["number"]))
            if isinstance(owner, str):
                row["owner"] = printable(owner)

    def _ask(self, adapter: str, hazards: Sequence[Row]) -> None:
        if not self._link or adapter not in self._devices:
            return
        keys = [(adapter, row["number"]) for row in hazards]
        self._by_hazard |= dict.fromkeys(keys)
        answer = self._link.call("find_owners", DEADLINE,
                                 device=self._devices[adapter],
                                 qps=[row["qp"] for row in hazards])
        if isinstance(answer, list):
            self._by_hazard.update(zip(keys, answer))
