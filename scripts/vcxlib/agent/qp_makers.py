# SPDX-License-Identifier: GPL-2.0-or-later
"""Record which process or module created each QP.

The kernel forgets a QP's owner when the QP is destroyed, which has usually
happened by the time a hazard is reported.  So kprobes record each creation.
"""

import contextlib
import json
import os
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

from ..common.channel import CHUNK

TRACING = Path("/sys/kernel/tracing")
INSTANCE = TRACING / "instances/vcx-owners"
# The kernel finds these members through BTF.
QP = "device=$retval->device->name:string qp=$retval->qp_num:u32"
PROBES = {"process": f"ib_create_qp_user {QP} name=$comm",
          "module": f"ib_create_qp_kernel {QP} name=caller:string"}
EVENT = re.compile(
    r"-(?P<thread>\d+) +\( *(?:(?P<pid>\d+)|-+)\) .*? "
    r"(?P<kind>process|module): \(.*\) "
    r'device="(?P<device>.*)" qp=(?P<qp>\d+) name="(?P<name>.*)"$', re.M)
# More than the trace's buffers hold, so that a flood cannot keep us reading.
MOST_READS = 10000
RDMA_DEADLINE = 10


def describe(name: str, pid: object) -> str:
    return f"process {name}, pid {pid}" if pid else f"kernel module {name}"


def living(device: str, qps: list[int]) -> dict[int, str]:
    """Ask the kernel, for QPs that no probe has seen."""
    with contextlib.suppress(OSError, ValueError, subprocess.TimeoutExpired):
        # Not run(), which would wait for ever if the RDMA stack hangs.
        listing, _ = subprocess.Popen(
            ["rdma", "-j", "resource", "show", "qp", "lqpn",
             ",".join(map(str, qps))], stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        ).communicate(timeout=RDMA_DEADLINE)
        return {row["lqpn"]: describe(row["comm"], row.get("pid"))
                for row in json.loads(listing)
                if row.get("ifname") == device and "comm" in row}
    return {}


class Register:
    def __init__(self) -> None:
        self._trace: int | None = None
        self._owners: dict[tuple[str, int], str] = {}

    def watch(self) -> None:
        """Do as much as this kernel allows."""
        with contextlib.suppress(OSError):
            INSTANCE.mkdir()
            (INSTANCE / "options/record-tgid").write_text("1")
            self._trace = os.open(INSTANCE / "trace_pipe",
                                  os.O_RDONLY | os.O_NONBLOCK)
            for kind, probe in PROBES.items():
                # Truncating this file would remove every probe.
                with open(os.open(TRACING / "kprobe_events", os.O_WRONLY),
                          "w") as events:
                    events.write(f"r:vcx/{kind} {probe}\n")
                (INSTANCE / f"events/vcx/{kind}/enable").write_text("1")

    def find(self, device: str, qps: list[int]) -> list[str | None]:
        for text in self._news():
            for made in EVENT.finditer(text):
                pid = made["pid"] or made["thread"]
                self._owners[made["device"], int(made["qp"])] = describe(
                    made["name"], pid if made["kind"] == "process" else None)
        unseen = [qp for qp in qps if (device, qp) not in self._owners]
        others = living(device, unseen) if unseen else {}
        return [self._owners.get((device, qp), others.get(qp)) for qp in qps]

    def _news(self) -> Iterator[str]:
        """Each read gives whole lines."""
        with contextlib.suppress(OSError):
            for _ in range(MOST_READS):
                if self._trace is None \
                        or not (data := os.read(self._trace, CHUNK)):
                    return
                yield data.decode(errors="replace")


register = Register()
