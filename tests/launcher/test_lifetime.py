# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs leave nothing behind and keep out of each other's way."""

import os
import select
import signal

import pytest

from command import DEADLINE, children, complaint, vcx, waiting_guest
from vcxlib import registry


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL],
                         ids=lambda number: number.name)
def test_signal_leaves_no_qemu(number):
    name = f"signal{os.getpid()}"
    with waiting_guest("--driver", "rxe", "--name", name) as launcher:
        qemu, = map(os.pidfd_open, children(launcher.pid))
        assert name in registry.running()
        launcher.send_signal(number)
        assert launcher.wait(DEADLINE) == -number
        assert select.select([qemu], [], [], DEADLINE)[0]
        assert launcher.stderr.read() == b""
    assert name not in registry.running()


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
