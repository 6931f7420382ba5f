# SPDX-License-Identifier: GPL-2.0-or-later
"""Run OpenSM, whose settings are in /etc/opensm, for one subnet."""

import os
import re
import shutil
import signal
import subprocess
import threading
from pathlib import Path

from ..common.errors import VcxError
from .rdma import wait_for

# After any of these, its first sweep is over and it answers queries.
SWEPT = rb"SUBNET UP|Errors during initialization|Entering STANDBY state"
NO_LINK = rb"SM port is down"


class OpenSm:
    """That of adapter 0 has the usual paths, as the user's would."""

    def __init__(self, adapter: int, lids: dict[str, int]) -> None:
        suffix = f".{adapter}" if adapter else ""
        self._cache = Path(f"/var/cache/opensm{suffix}")
        self._log = Path(f"/var/log/opensm{suffix}.log")
        self._process: subprocess.Popen[bytes] | None = None
        # Until its first sweep has been waited for.
        self.is_new = False
        self._cache.mkdir(parents=True, exist_ok=True)
        # It takes these for the LIDs that it gave out in an earlier life.
        (self._cache / "guid2lid").write_text("".join(
            f"{guid} {lid:#06x} {lid:#06x}\n\n" for guid, lid in lids.items()))

    def start(self, guid: str) -> None:
        self.stop()
        if not shutil.which("opensm"):
            raise VcxError("cannot start the subnet manager: opensm is not "
                           "installed")
        self._log.write_text("")
        self._process = subprocess.Popen(
            ["opensm", "--guid", guid, "--log_file", self._log], cwd="/",
            env=os.environ | {"OSM_CACHE_DIR": str(self._cache)},
            stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL, start_new_session=True)
        self.is_new = True
        # If the user ends it, `pgrep opensm` must not find a zombie.
        threading.Thread(target=self._process.wait, daemon=True).start()

    def _has_logged(self, pattern: bytes) -> bool | None:
        log = self._log.read_bytes()
        if self._process and self._process.returncode is not None:
            last = log.decode(errors="replace").strip().rpartition("\n")[2]
            raise VcxError(f"OpenSM has exited: {last}")
        return bool(re.search(pattern, log)) or None

    def await_start(self) -> None:
        if self.is_new:
            wait_for("OpenSM to start",
                     lambda: self._has_logged(SWEPT + b"|" + NO_LINK))

    def await_sweep(self) -> None:
        """Call it once the link is up, which OpenSM is slow to notice."""
        if self._process:
            self.await_start()
            self.is_new = False
            if not self._has_logged(SWEPT):
                self._process.send_signal(signal.SIGHUP)
            wait_for("OpenSM's sweep", lambda: self._has_logged(SWEPT))

    def stop(self) -> None:
        self.is_new = False
        if self._process:
            self._process.kill()
            self._process.wait()
