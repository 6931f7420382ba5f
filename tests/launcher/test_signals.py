# SPDX-License-Identifier: GPL-2.0-or-later
"""SIGINT and SIGTERM reach COMMAND first, and never bring a traceback."""

import os
import signal
import subprocess
import sys

import pytest

from support.command import DEADLINE, VCX, spawned

# Signals the launcher, and waits for that to come back as `how`.
TRAP = """
if "node=1" not in " ".join(sys.argv):
    os.kill(os.getppid(), {number:d})
while (message := receive())[0] != CALL:
    pass
send(ANSWER, message[1], b'{{"return": null}}')
how = json.loads(message[2])["arguments"]["how"]
"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM],
                         ids=lambda number: number.name)
@pytest.mark.parametrize("trapped", [True, False])
def test_status_after_a_signal(fake_run, number, trapped):
    status = "how" if trapped else "128 + how"
    done = fake_run(TRAP.format(number=number)
                    + f"send(EXIT, me, b'%d' % ({status}))",
                    script='exec env --default-signal "$@"')
    assert (done.returncode, done.stderr) == (
        number if trapped else -number, b"")


def test_every_node_finishes_its_trap(fake_run):
    done = fake_run(TRAP.format(number=signal.SIGTERM) + """
def finish():
    send(STDOUT, me, b"trapped\\n")
    send(EXIT, me, b"3")
# Late enough for a launcher that does not wait to have gone.
threading.Timer("node=1" in " ".join(sys.argv), finish).start()""",
                    "--driver", "vcx,vcx")
    assert (done.returncode, done.stdout) == (3, b"trapped\n" * 2)


def running(*words, **settings):
    return spawned(["env", "--default-signal", *words],
                   stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                   stderr=subprocess.PIPE, **settings)


def test_echo_of_a_signal_is_not_a_second_one():
    script = f"""if True:
        import signal
        from vcxlib.cli import signals
        signals.ECHO_SECONDS = {DEADLINE}
        forwarder = signals.Forwarder()
        with forwarder.listening():
            for _ in range(2):
                signal.raise_signal(signal.SIGTERM)
        print(int(forwarder.received))"""
    # Only the main thread may set handlers, and pytest-xdist may use another.
    with running(sys.executable, "-c", script, cwd=VCX.parent) as process:
        assert process.communicate(timeout=DEADLINE) == (
            b"%d\n" % signal.SIGTERM, b"")


@pytest.mark.parametrize("options", [
    ["--driver", "rxe"], ["--sweep", "cmd=NOP", "--mkey-cache", "cold"]],
    ids=["run", "sweep"])
def test_trap_runs_and_a_second_signal_ends_the_run(options):
    with running("sh", "-c", 'exec "$@" 2>&1', "sh", VCX, "run", *options,
                 "--", "sh", "-c", """trap 'echo trapped' INT
            while :; do sh -c 'echo asleep; exec sleep 1000'; done""") as run:
        for expected in [b"asleep\n"], [b"trapped\n", b"asleep\n"]:
            assert [run.stdout.readline() for _ in expected] == expected
            run.send_signal(signal.SIGINT)
        assert run.wait(DEADLINE) == -signal.SIGINT
        assert run.stdout.read() == b""


@pytest.mark.parametrize("module, words", [
    ("sitecustomize", [VCX]), ("argparse", [VCX]),
    ("argparse", [sys.executable, VCX])],
    ids=["before our code", "imports", "imports without the first line"])
def test_interrupt_while_starting(tmp_path, module, words):
    (tmp_path / f"{module}.py").write_text(
        "import signal; signal.raise_signal(signal.SIGINT)")
    with running(*words, "--version",
                 env=os.environ | {"PYTHONPATH": str(tmp_path)}) as process:
        assert process.communicate(timeout=DEADLINE) == (b"", b"")
        assert process.returncode == -signal.SIGINT


def test_interrupt_of_the_command_in_a_guest(vcx_guest):
    done = vcx_guest.run(["python3", "-Sc", """if True:
        import fcntl, os, subprocess
        _, full = os.pipe()
        os.write(full, bytes(fcntl.fcntl(full, fcntl.F_GETPIPE_SZ)))
        child = subprocess.Popen(["vcx", "--version"], stdout=full)
        while "pipe_write" not in open(f"/proc/{child.pid}/wchan").read():
            os.sched_yield()
        child.send_signal(2)
        print(child.wait())"""])
    assert (done.stdout, done.stderr) == ("-2\n", "")
