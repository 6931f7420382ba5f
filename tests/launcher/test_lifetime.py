# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs leave nothing behind and keep out of each other's way."""

import os
import select
import shutil
import signal
import subprocess

import pytest

from support.command import (DEADLINE, children, complaint, vcx,
                             waiting_guest)
from support.harness import wait_until
from support.rigged import without_build
from vcxlib.vm import registry


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL],
                         ids=lambda number: number.name)
def test_signal_leaves_no_process(number):
    name = f"signal{os.getpid()}"
    with waiting_guest("--driver", "rxe", "--name", name) as launcher:
        server, qemu = map(os.pidfd_open, children(launcher.pid))
        assert name in registry.running()
        launcher.send_signal(number)
        assert launcher.wait(DEADLINE) == -number
        for child in server, qemu:
            assert select.select([child], [], [], DEADLINE)[0]
        assert launcher.stderr.read() == b""
    if number == signal.SIGKILL:
        # The next run finds the dead one's socket under its name.
        assert vcx("run", "--driver", "rxe", "--name", name, "--timeout",
                   "1e300", "--", "true").returncode == 0
    assert name not in registry.running()


def test_sigkill_just_as_qemu_starts(tmp_path):
    """Hold setpriv back until the launcher is dead."""
    os.mkfifo("go")
    go = os.open("go", os.O_RDWR)
    slow = tmp_path / "setpriv"
    slow.write_text(f"""#!/bin/sh
        cd {tmp_path}; {{ touch held.$$; read x; }} <go
        exec {shutil.which("setpriv")} "$@"
    """)
    slow.chmod(0o755)

    def held_back():
        """virtiofsd and QEMU, once both wait to read from the pipe."""
        return len(list(tmp_path.glob("held.*"))) == 2

    words = without_build(f"qemu.debian_program = lambda _: [{str(slow)!r}]")
    with subprocess.Popen(
            [*words, "run", "--console", "console", "--", "true"]) as launcher:
        try:
            wait_until(held_back)
            held = list(map(os.pidfd_open, children(launcher.pid)))
        finally:
            launcher.kill()
    os.close(go)
    survivors = [fd for fd in held if not select.select([fd], [], [], 30)[0]]
    for fd in survivors:
        signal.pidfd_send_signal(fd, signal.SIGKILL)
    assert len(held) == 2 and not survivors


def test_two_runs_at_once():
    one, two = f"one{os.getpid()}", f"two{os.getpid()}"
    with (waiting_guest("--name", one) as first,
          waiting_guest("--name", two, "--driver", "rxe") as second):
        line = complaint(vcx("fault", "list"))
        assert "--name" in line and one in line and two in line
        assert one in complaint(vcx("run", "--name", one, "--", "true"))

        assert vcx("fault", "list", "--name", one).returncode == 0
        assert "no vcx adapter" in complaint(vcx("fault", "list",
                                                 "--name", two))
        for launcher, text in (first, b"first"), (second, b"second"):
            assert launcher.communicate(text, DEADLINE) == (text, b"")
            assert launcher.returncode == 0
