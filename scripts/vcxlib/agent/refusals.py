# SPDX-License-Identifier: GPL-2.0-or-later
"""Copy vcx_ib's reasons for refusing verbs into `vcx show errors`.

libmlx5 asks for DEVX whenever it opens a device, in up to three ways, and
usually tries again without.  So those refusals count only if no retry follows.
"""

import contextlib
import os
import re
import select
import threading
import time
from pathlib import Path
from typing import NamedTuple

from ..common.errors import VcxError
from ..realhost.kernel_log import KernelLog
from .asking import relay
from .rdma import DEVICES

# guest-driver/refusal.h has the other side of these.
REFUSED = re.compile(
    r"(\S+): (?:vcx_ib: )?(vcx_ib refuses .*?\[(\d+)\] with .*)")
OPENED = re.compile(r"vcx_ib opens a context for .*\[(\d+)\]")
MLX5_ONLY = re.compile(r"only mlx5_ib has (.*)")
SECOND_TRY_WITHIN = 10
POLL_INTERVAL = 0.2
# Of a flood, only the end is passed on.
MOST_AT_ONCE = 64


class Refusal(NamedTuple):
    device: str
    text: str
    pid: int
    seen: float

    @property
    def missing_feature(self) -> str | None:
        return match[1] if (match := MLX5_ONLY.search(self.text)) else None

    @property
    def may_be_tried_again(self) -> bool:
        return (self.missing_feature == "DEVX"
                and time.monotonic() - self.seen < SECOND_TRY_WITHIN
                and Path(f"/proc/{self.pid}").exists())


class Reader:
    """Follows the kernel's log from now on."""

    def __init__(self) -> None:
        self.fd = os.open("/dev/kmsg", os.O_RDONLY | os.O_NONBLOCK)
        self._log = KernelLog(self.fd)
        self._log.skip()
        self.held: list[Refusal] = []

    def take(self, patiently: bool = False) -> list[Refusal]:
        found, self.held = self.held, []
        for message in self._log.take():
            if match := REFUSED.search(message.text):
                found.append(Refusal(match[1], match[2], int(match[3]),
                                     time.monotonic()))
            elif match := OPENED.search(message.text):
                found = [each for each in found if (
                    each.pid, each.missing_feature) != (int(match[1]), "DEVX")]
        if patiently:
            self.held = [each for each in found if each.may_be_tried_again]
        return [each for each in found if each not in self.held]


def mac_of(device: str) -> str:
    """A GUID is a MAC address with two more bytes in its middle."""
    # A VF's GUID is the user's to set, but its PF's is not.
    path = next(DEVICES.glob(f"{device}/device/physfn/infiniband/*"),
                DEVICES / device)
    guid = bytes.fromhex((path / "node_guid").read_text().replace(":", ""))
    return (guid[:3] + guid[-3:]).hex(":")


def pass_on(refusals: list[Refusal]) -> None:
    adapters = {each["mac"]: each["id"] for each in relay("query-vcx")}
    for refusal in refusals:
        advice = "; try --driver mlx5" if refusal.missing_feature else ""
        # The device may be gone, or be no adapter of ours.
        with contextlib.suppress(OSError, KeyError):
            relay("vcx-error-add", id=adapters[mac_of(refusal.device)],
                  reason=refusal.text + advice)


class Reporter:
    def __init__(self) -> None:
        self._for_errors, self._for_advice = Reader(), Reader()
        self._passing_on = threading.Lock()
        threading.Thread(target=self._follow, daemon=True).start()

    def _follow(self) -> None:
        reader = self._for_errors
        while True:
            select.select([reader.fd], [], [],
                          POLL_INTERVAL if reader.held else None)
            self.catch_up(patiently=True)

    def catch_up(self, patiently: bool = False) -> None:
        with self._passing_on, contextlib.suppress(VcxError):
            if refusals := self._for_errors.take(patiently):
                pass_on(refusals[-MOST_AT_ONCE:])

    def missing_features(self) -> list[str]:
        """Return the mlx5_ib-only features refused since the last call."""
        return list(dict.fromkeys(filter(None, (
            each.missing_feature for each in self._for_advice.take()))))
