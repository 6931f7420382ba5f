# SPDX-License-Identifier: GPL-2.0-or-later
"""How guests that stay up begin and end, on fake_qemu.py."""

import json
import os
import select
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.command import DEADLINE, VCX, children, complaint, spawned, vcx
from support.harness import wait_until
from support.rigged import FAKE_GUEST, without_build
from vcxlib.vm.keeper import is_ours

SUCCEED = "send(EXIT, me, b'0')"
GREET = "send(STDOUT, me, b'hello\\n')"
NEVER_READY = "from vcxlib.vm.guest import Vm; Vm.boot = lambda vm: vm.link." \
    "wait(lambda: False, None)"


@pytest.fixture(autouse=True)
def runtime(outside, monkeypatch):
    """Yield a registry that is this test's alone."""
    # The path of tmp_path is too long for sockets.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        monkeypatch.setenv("XDG_RUNTIME_DIR", folder)
        monkeypatch.setenv("XDG_CACHE_HOME", str(outside))
        monkeypatch.setenv("FAKE_STATUS", str(outside / "status"))
        yield Path(folder, "vcx")
        vcx("down", "--all")


def up_words(*options, changes=""):
    return [*without_build(FAKE_GUEST + changes), "up", "--driver", "rxe",
            *options]


def up(*options, **settings):
    done = subprocess.run(up_words(*options), capture_output=True,
                          timeout=DEADLINE, **settings)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")


def listed():
    return json.loads(vcx("ps", "--json").stdout)


def processes():
    """Return descriptors for the one keeper and its children."""
    pid = listed()[0]["pid"]
    return list(map(os.pidfd_open, [pid, *children(pid)]))


def await_ends(descriptors):
    for fd in descriptors:
        assert select.select([fd], [], [], DEADLINE)[0]


def leftovers(runtime, outside):
    return [path for path in (*runtime.iterdir(), *outside.glob("vcx/logs/*"))
            if path.name != "names.lock"]


def running(words, **settings):
    return spawned(words, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                   stderr=subprocess.PIPE, **settings)


def test_names(runtime, outside, tmp_path):
    assert "vcx up" in complaint(vcx("exec", "--", SUCCEED))
    up("--name", "one", "--nodes", "2")
    assert vcx("exec", "--", SUCCEED).returncode == 0
    up()
    assert [(row["name"], row["state"], row["nodes"], row["folder"])
            for row in listed()] == [("default", "up", 1, str(tmp_path)),
                                     ("one", "up", 2, str(tmp_path))]
    assert vcx("ps").stdout.splitlines()[2].split()[:3] == [b"one", b"up",
                                                            b"2"]
    for words in (["exec", "--", SUCCEED], ["down"],
                  ["down", "--name", "two"]):
        assert "default, one" in complaint(vcx(*words))
    for words in ["--name", "one"], [], []:
        assert vcx("down", *words).returncode == 0
    assert not listed() and not leftovers(runtime, outside)


def test_guests_outlive_their_caller_and_hold_none_of_its_pipes():
    reader, writer = os.pipe()
    # Under nohup, the shell would inherit an ignored SIGHUP.
    shell = ["env", "--default-signal=HUP", "sh", "-c"]
    with running([*shell, '"$@" && kill -HUP 0', "sh", *up_words()],
                 pass_fds=[writer], start_new_session=True) as caller:
        os.close(writer)
        assert caller.communicate(timeout=DEADLINE) == (b"", b"")
        assert caller.returncode == -signal.SIGHUP
    await_ends([reader])
    assert vcx("exec", "--", SUCCEED).returncode == 0


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL],
                         ids=lambda number: number.name)
def test_ending_up_ends_the_boot(runtime, outside, number):
    with running(up_words(changes=NEVER_READY)) as caller:
        wait_until(lambda: listed() and len(processes()) == 3)
        assert listed()[0]["state"] == "starting"
        started = processes()
        caller.send_signal(number)
        await_ends(started)
    assert not leftovers(runtime, outside)


@pytest.mark.parametrize("changes", ["", NEVER_READY], ids=["up", "booting"])
def test_down_removes_what_a_killed_launcher_left(runtime, outside, changes):
    with running(up_words("--nodes", "2", changes=changes)) as caller:
        if not changes:
            assert caller.wait(DEADLINE) == 0
        wait_until(lambda: listed() and len(processes()) >= 5)
        started = processes()
        signal.pidfd_send_signal(started[0], signal.SIGKILL)
        await_ends(started)
        assert caller.wait(DEADLINE) == (125 if changes else 0)
    assert [row["state"] for row in listed()] == ["dead"]
    assert "has died" in complaint(vcx("exec", "--", SUCCEED))
    assert "has died" in complaint(vcx("down"), 0)
    assert not leftovers(runtime, outside)


def test_down_during_an_exec_and_of_a_stopped_launcher():
    up()
    started = processes()
    with running([VCX, "exec", "--", GREET]) as command:
        assert command.stdout.readline() == b"hello\n"
        signal.pidfd_send_signal(started[0], signal.SIGSTOP)
        assert vcx("down").returncode == 0
        assert len(select.select(started, [], [], 0)[0]) == len(started)
        assert command.wait(DEADLINE) == 125
        assert command.stderr.read() == b"vcx: 'default' was taken down\n"


@pytest.mark.parametrize("code, reason", [
    ("os.kill(os.getpid(), 9)", "node 1 stopped unexpectedly"),
    ("while True: send(STDOUT, me, bytes(1 << 16))", "invalid message")],
    ids=["death", "flood"])
def test_guest_that_fails_says_why_until_it_is_cleared(code, reason):
    up("--nodes", "2")
    started = processes()
    with running([VCX, "exec", "--node", "1", "--", code]) as command:
        await_ends(started)
        assert reason in command.communicate(timeout=DEADLINE)[1].decode()
        assert command.returncode == 125
    assert reason in listed()[0]["reason"]
    assert reason in complaint(vcx("exec", "--", SUCCEED))
    up()
    assert vcx("exec", "--", SUCCEED).returncode == 0


def test_splat_that_is_allowed():
    up("--allow-splat")
    assert vcx("exec", "--", "console.write(b'<0>BUG: one\\n');" + SUCCEED
               ).returncode == 0


def test_guests_end_when_nobody_can_find_them(runtime):
    up()
    started = processes()
    for path in runtime.iterdir():
        path.unlink()
    await_ends(started)


def test_damaged_record(runtime, outside):
    assert not listed()
    (outside / "precious.console").touch()
    (runtime / "odd.up").write_text(json.dumps(
        {"pid": os.getpid(), "nodes": 1, "started": "noon",
         "stem": str(outside / "precious")}) + "\n{")
    os.mkfifo(runtime / "odd.notes")
    assert b"dead" in vcx("ps").stdout
    assert vcx("down").returncode == 0
    assert not leftovers(runtime, outside)
    assert (outside / "precious.console").exists()


def test_only_the_same_user_is_let_in(monkeypatch):
    ours, _ = socket.socketpair()
    assert is_ours(ours)
    other = os.geteuid() + 1
    monkeypatch.setattr(os, "geteuid", lambda: other)
    assert not is_ours(ours)
