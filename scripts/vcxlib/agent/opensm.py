# SPDX-License-Identifier: GPL-2.0-or-later
"""Run OpenSM, whose settings are in /etc/opensm, for one subnet."""

import os
import re
import select
import subprocess
import threading
from pathlib import Path

from ..common.errors import VcxError
from .process import discard
from .rdma import DEADLINE

# After any of these, its first sweep is over and it answers queries.
SETTLED = re.compile(
    rb"SUBNET UP|Errors during initialization|Entering STANDBY state")


class OpenSm:
    """The first subnet's has the usual paths, as the user's would."""

    def __init__(self, subnet: int, lids: dict[str, int]) -> None:
        suffix = f".{subnet}" if subnet else ""
        self._cache = Path(f"/var/cache/opensm{suffix}")
        self._log = f"/var/log/opensm{suffix}.log"
        self._process: subprocess.Popen[bytes] | None = None
        # The pipe from its output, until someone has waited for it.
        self._output: int | None = None
        self._cache.mkdir(parents=True, exist_ok=True)
        # It takes these for the LIDs that it gave out in an earlier life.
        (self._cache / "guid2lid").write_text("".join(
            f"{guid} {lid:#06x} {lid:#06x}\n\n" for guid, lid in lids.items()))

    def start(self, guid: str) -> None:
        self.stop()
        self._output, theirs = os.pipe()
        try:
            self._process = subprocess.Popen(
                ["opensm", "--guid", guid, "--log_file", self._log], cwd="/",
                env=os.environ | {"OSM_CACHE_DIR": str(self._cache)},
                stdin=subprocess.DEVNULL, stdout=theirs, stderr=theirs,
                start_new_session=True)
        finally:
            os.close(theirs)
        # If the user ends it, `pidof opensm` must not find a zombie.
        threading.Thread(target=self._process.wait, daemon=True).start()

    def await_sweep(self) -> None:
        output, self._output = self._output, None
        if output is None:
            return
        try:
            self._read_until_settled(output)
        finally:
            threading.Thread(target=discard, args=[output],
                             daemon=True).start()

    def _read_until_settled(self, output: int) -> None:
        said = b""
        while not SETTLED.search(said):
            if not select.select([output], [], [], DEADLINE)[0]:
                raise VcxError(f"the guest waited {DEADLINE} s for OpenSM")
            if not (more := os.read(output, 4096)):
                last = said.decode(errors="replace").strip().splitlines()[-2:]
                raise VcxError(f"OpenSM does not start: {' '.join(last)}")
            said += more

    def stop(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()
