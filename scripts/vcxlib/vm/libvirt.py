# SPDX-License-Identifier: GPL-2.0-or-later
"""QMP to a domain of libvirt, which keeps QEMU's monitor to itself."""

import json
import shutil
import subprocess
from typing import Any

from ..common.errors import VcxError
from .qmp import ANSWER_DEADLINE, QmpError


def execute(uri: str | None, domain: str, command: str, /,
            **arguments: Any) -> Any:
    if not shutil.which("virsh"):
        raise VcxError("--domain needs virsh, from the package "
                       "libvirt-clients")
    request = json.dumps({"execute": command, "arguments": arguments})
    try:
        done = subprocess.run(
            ["virsh", "--quiet", *([f"--connect={uri}"] if uri else []),
             "qemu-monitor-command", f"--domain={domain}", request],
            capture_output=True, text=True, errors="replace", check=False,
            timeout=ANSWER_DEADLINE)
    except subprocess.TimeoutExpired:
        raise VcxError(f"libvirt did not answer {command}") from None
    try:
        answer = json.loads(done.stdout)
    except ValueError:
        reason = "; ".join(line.removeprefix("error: ")
                           for line in done.stderr.splitlines() if line)
        raise VcxError(f"virsh: {reason or 'no answer'}") from None
    if "error" not in answer:
        return answer["return"]
    if answer["error"]["class"] == "CommandNotFound":
        raise VcxError(f"the domain '{domain}' runs on a QEMU without vcx; "
                       "change its <emulator>")
    raise QmpError(answer["error"]["desc"])
