# SPDX-License-Identifier: GPL-2.0-or-later
"""Guests that QEMU runs without the launcher."""

import contextlib
import os
import re
import shlex
import subprocess

from support.command import DEADLINE, vcx
from support.harness import wait_until


def test_two_qemus_on_i440fx_have_guids_of_their_own(tmp_path, outside):
    (outside / "link").symlink_to(tmp_path)
    done = vcx("run", "--print-command", "--nodes", "2", "--qemu-arg=-machine",
               "--qemu-arg=pc", env=os.environ | {"PWD": f"{outside}/link"})
    assert done.returncode == 0, done.stderr
    logs = [tmp_path / "0.log", tmp_path / "1.log"]

    def await_text(log, pattern):
        wait_until(lambda: re.search(pattern, log.read_text()), DEADLINE)
        return re.search(pattern, log.read_text())

    with contextlib.ExitStack() as stack:
        qemus = []
        for line, log in zip(done.stdout.decode().splitlines(), logs):
            if qemus:
                wait_until((tmp_path / "vcx-cable").exists)
            qemus.append(stack.enter_context(subprocess.Popen(
                shlex.split(line), stdin=subprocess.PIPE, bufsize=0,
                stdout=stack.enter_context(log.open("wb")))))
            stack.callback(qemus[-1].kill)

        for qemu, log, role in zip(qemus, logs, ["", "node0"]):
            await_text(log, r"(?s)VCX-READY.*# ")
            qemu.stdin.write(
                b"touch %s/link/node$VCX_NODE\n" % bytes(outside)
                + b"ibv_devinfo; until ibv_rc_pingpong -g $VCX_GID -n 9 %s; "
                b"do sleep 0.1; done\n" % role.encode())
        for log in logs:
            await_text(log, "9 iters in")
            await_text(log, "DMI: QEMU Standard PC .i440FX")
    guids = {await_text(log, r"node_guid:\s+(\S+)")[1] for log in logs}
    assert len(guids) == 2
    assert (tmp_path / "node0").exists() and (tmp_path / "node1").exists()
