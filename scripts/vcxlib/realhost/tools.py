# SPDX-License-Identifier: GPL-2.0-or-later
"""The system's programs, and what sysfs says."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

from ..common.errors import VcxError

# Root's PATH lacks the sbin directories after a plain su.
SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"


class ToolError(VcxError):
    """A program has failed."""

    # Its exit status, if it got as far as that.
    returned: int | None = None


def run(*command: str | Path, timeout: float | None = None) -> str:
    name = Path(command[0]).name
    try:
        done = subprocess.run(
            command, env={**os.environ, "PATH": SYSTEM_PATH, "LC_ALL": "C"},
            stdin=subprocess.DEVNULL, capture_output=True, text=True,
            errors="replace", timeout=timeout, check=False)
    except FileNotFoundError:
        raise ToolError(f"{name} is not installed") from None
    except subprocess.TimeoutExpired:
        raise ToolError(f"{name} did not end within {timeout} s") from None
    if done.returncode:
        error = ToolError("; ".join(done.stderr.splitlines())
                          or f"{name} failed with status {done.returncode}")
        error.returned = done.returncode
        raise error
    return done.stdout


def rows(tool: str, *arguments: str) -> list[dict[str, Any]]:
    """Ask one of iproute2's programs for a listing."""
    found: list[dict[str, Any]] = json.loads(run(tool, "-j", *arguments)
                                             or "[]")
    return found


def read(path: Path) -> str:
    """Return an attribute, or nothing if this system lacks it."""
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return ""


def write(path: Path, text: str) -> None:
    """Ask once: a buffered file would repeat a failed request as it closes."""
    fd = os.open(path, os.O_WRONLY)
    try:
        os.write(fd, f"{text}\n".encode())
    finally:
        os.close(fd)
