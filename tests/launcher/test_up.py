# SPDX-License-Identifier: GPL-2.0-or-later
"""`vcx exec` in real guests, which all cases share."""

import contextlib
import fcntl
import json
import os
import pty
import re
import signal
import subprocess
import termios
from pathlib import Path

import pytest

from support.command import DEADLINE, VCX, complaint, guests_up, spawned, vcx
from support.harness import wait_until

NAME = f"lab{os.getpid()}"
EXEC = [VCX, "exec", "--name", NAME]
WARN = "echo '<4>WARNING: on purpose' >/dev/kmsg"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    with guests_up(NAME, "--nodes", "2", "--cpus", "1", "--check", "--env",
                   "A=up", "--env", "B=up", cwd=folder):
        yield folder


@pytest.fixture(autouse=True)
def own_folder(folder, monkeypatch):
    monkeypatch.chdir(folder)


def sh(script, *options, **settings):
    return vcx(*EXEC[1:], *options, "--", "sh", "-c", script, **settings)


def outcome(done):
    return done.returncode, done.stdout, done.stderr


@contextlib.contextmanager
def started(script, *options):
    """Yield an exec that has printed its first line."""
    with spawned(["env", "--default-signal", *EXEC, *options, "--", "bash",
                  "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                 stderr=subprocess.PIPE) as process:
        assert process.stdout.readline(), process.stderr.read()
        yield process


def sleepers(*options):
    return sh("pgrep -r S,R -x sleep", *options).stdout.split()


def test_streams_and_status():
    data = os.urandom(3 << 20)
    done = sh("cat; echo $VCX_NODE >&2; exit 3", "--node", "node1", stdin=data)
    # pytest would take minutes to show the difference.
    assert (done.returncode, done.stdout == data, done.stderr) == (3, True,
                                                                   b"1\n")
    assert "nonesuch" in complaint(vcx(*EXEC[1:], "--", "nonesuch"), 127)


def test_variables_and_user():
    for _ in range(2):
        assert sh("echo $A $B $USER $(grep -c ^user4321: /etc/passwd)",
                  "--env", "B=\udcff", "--user", "4321"
                  ).stdout == b"up \xff user4321 1\n"


def test_folder(folder, outside):
    (folder / "below").mkdir()
    assert sh("pwd", cwd="below").stdout.decode() == f"{folder}/below\n"
    assert outcome(sh("pwd", cwd=outside)) == (0, b"/\n", b"")
    assert b"does not share this directory" in sh("false", cwd=outside).stderr


def test_all_nodes_with_labels():
    done = sh("printf 'a\\n\\nb'; hostname >&2", "--all", "--label")
    assert sorted(done.stdout.decode().splitlines()) == [
        f"[node{node}] {line}" for node in "01" for line in ("", "a", "b")]
    assert sorted(done.stderr.splitlines()) == [b"[node0] node0",
                                                b"[node1] node1"]


def test_first_failure_ends_the_other_nodes_commands():
    assert sh("test $VCX_NODE = 0 || exit 5; sleep 1000",
              "--all").returncode == 5
    assert not sleepers()


def test_thirty_at_once():
    with contextlib.ExitStack() as stack:
        all_running = [stack.enter_context(spawned(
            [*EXEC, "--node", str(number % 2), "--", "sh", "-c",
             f"echo; read word; echo $word; exit {number}"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE))
            for number in range(30)]
        for process in all_running:
            assert process.stdout.readline() == b"\n"
        for number, process in enumerate(all_running):
            line = b"%d\n" % number
            assert process.communicate(line, DEADLINE)[0] == line
            assert process.returncode == number


def test_stalled_reader_holds_up_no_other():
    with started("echo; exec cat /dev/zero") as stalled:
        wait_until(lambda: sh("grep pipe_write /proc/$(pgrep -x cat)/wchan"
                              ).returncode == 0)
        # With no limit, the keeper would hold all that the command writes.
        written = "grep wchar /proc/$(pgrep -x cat)/io"
        wait_until(lambda: sh(written).stdout == sh(written).stdout)
        stalled.stdout.close()
        assert stalled.wait(DEADLINE) == 128 + signal.SIGPIPE


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGHUP],
                         ids=lambda number: number.name)
def test_killed_exec_leaves_nothing_running(number):
    with started("set -m; (sleep 1000 &); setsid -w sleep 1000 & "
                 "echo; sleep 1000") as process:
        wait_until(lambda: len(sleepers()) == 3)
        process.send_signal(number)
        assert process.wait(DEADLINE) == -number
    wait_until(lambda: not sleepers())


def test_signal_reaches_the_command_and_leaves_no_job():
    with started("set -m; trap 'exit 9' TERM; sleep 1000 & echo; wait"
                 ) as process:
        process.terminate()
        assert process.wait(DEADLINE) == 9
    assert not sleepers()


def test_time_out():
    line = complaint(sh("sleep 1000", "--timeout", "1"), 124)
    state = Path(re.search(r"state is in (.*)", line)[1])
    assert "== vcx0: qps" in state.read_text()
    state.unlink()
    assert not sleepers()


def test_background_job_outlives_its_exec_and_may_write():
    assert sh("mkfifo /tmp/go; (cat /tmp/go; echo; touch alive) &"
              ).returncode == 0
    sh("echo >/tmp/go")
    wait_until(Path("alive").exists)


def test_terminal():
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(ours, (31, 97))
    with open(ours, "r+b", buffering=0) as screen, spawned(
            [*EXEC, "--", "sh", "-c", "stty size; exec sleep 1000"],
            stdin=theirs, stdout=theirs, stderr=theirs, start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY)) as process:
        os.close(theirs)
        assert screen.readline().strip() == b"31 97"
        wait_until(lambda: not termios.tcgetattr(ours)[3] & termios.ISIG)
        screen.write(b"\x03")
        assert process.wait(DEADLINE) == 128 + signal.SIGINT


def test_splat_fails_only_the_execs_that_were_running():
    with started("echo; read; true", "--node", "1") as bystander:
        assert 'node 0: the guest kernel reported "WARNING: on purpose"' \
            in complaint(sh(WARN))
        assert outcome(sh("true")) == (0, b"", b"")
        bystander.stdin.close()
        assert bystander.wait(DEADLINE) == 125
    assert outcome(sh("true")) == (0, b"", b"")


def test_splat_between_execs_is_told_but_fails_none():
    sh(f"(until test -e warn; do sleep 0.1; done; {WARN}; touch warned) &")
    Path("warn").touch()
    wait_until(Path("warned").exists)
    done = sh("true")
    assert done.returncode == 0
    assert re.match(rb"vcx: before this command, .* on purpose", done.stderr)
    assert outcome(sh("true")) == (0, b"", b"")


def test_hazard_belongs_to_its_exec():
    for _ in range(2):
        done = sh("VCX_PEERS=$VCX_ADDR source-changed >/dev/null 2>&1; true")
        line = complaint(done, 123)
        assert line.startswith("vcx: hazard source-changed: node 0: ")
        assert outcome(sh("true")) == (0, b"", b"")


def test_fault_and_show():
    target = ["--name", NAME, "--node", "1"]
    assert vcx("fault", "add", *target, "cmd=NOP").returncode == 0
    rule, = json.loads(vcx("show", "faults", "--json", *target).stdout)
    assert rule["text"] == "cmd=NOP"
    assert vcx("fault", "clear", *target).returncode == 0


def test_barriers():
    assert b"node 1 ended without coming" in sh(
        "test $VCX_NODE = 1 || vcx barrier x", "--all").stderr
    with started("echo; vcx barrier x") as first:
        assert sh("vcx barrier x", "--node", "1").returncode == 0
        assert first.wait(DEADLINE) == 0


@pytest.mark.parametrize("words, hint", [
    ("exec --node 2 -- true", "choose from 0, 1"),
    ("exec --node 0 --all -- true", "not allowed with"),
    ("exec --node one -- true", "such as 0 or node0"),
    ("exec", "name a command"), ("up --driver rxe", "running already"),
    ("run --driver rxe -- true", "running already"),
    ("up -- true", "vcx exec"), ("up --on 1", "--on")])
def test_refusals(words, hint):
    verb, *rest = words.split()
    assert hint in complaint(vcx(verb, "--name", NAME, *rest))
