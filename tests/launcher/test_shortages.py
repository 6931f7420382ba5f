# SPDX-License-Identifier: GPL-2.0-or-later
"""Too little disk, memory or room for a path, and too much output."""

import os
import socket
from pathlib import Path

import pytest

from support.command import VCX, complaint, vcx
from support.rigged import in_shell, without_build
from support.volume import check_output_of
from vcxlib.build.ingredients import guest_root, virtiofsd
from vcxlib.vm import registry

RUN = ["run", "--driver", "rxe"]
FULL = "No space left on device"
# As docs/command.md advises.  Without it the guest may thrash for minutes.
KILL_AT_ONCE = "echo 10 >/sys/kernel/mm/lru_gen/min_ttl_ms"
SUCCEED = "\nsend(EXIT, me, b'0')"
CHATTER = "while True: send(STDOUT, me, b'y\\n' * 999)"


def test_much_output():
    check_output_of(mib=128)


@pytest.mark.parametrize("nodes", ["1", "2"])
def test_output_that_cannot_be_written(fake_run, nodes):
    def run(script):
        return fake_run(CHATTER, "--nodes", nodes, script=script)

    assert complaint(run('"$@" >/dev/full')) == f"vcx: standard output: {FULL}"
    assert run('"$@" &>/dev/full').returncode == 125
    done = run('"$@" | head -n 1')
    assert (done.returncode, done.stdout, done.stderr) == (141, b"y\n", b"")


@pytest.mark.parametrize("nodes", ["1", "2"])
def test_time_runs_out_while_nobody_reads_the_output(fake_run, nodes):
    assert "timed out" in complaint(fake_run(
        "send(STDOUT, me, b'half')\n" + CHATTER.replace("y\\n", "\\ny"),
        "--nodes", nodes, "--timeout", "1",
        script='mkfifo stuck; exec "$@" 1<>stuck'), 124)


def test_closed_streams_are_empty(fake_run):
    done = fake_run("send(STDOUT, me, b'out'); send(STDERR, me, b'err'); "
                    "assert receive() == (STDIN, me, b''); "
                    "send(EXIT, me, b'3')", script='exec "$@" <&- >&- 2>&-')
    assert done.returncode == 3


def test_other_verbs_on_a_full_disk(vcx_guest):
    for words in ["--help"], ["show", "objects", "--name", vcx_guest.name]:
        assert FULL in complaint(in_shell(
            'PYTHONUNBUFFERED= "$@" >/dev/full', [VCX, *words]))


def test_full_cache(fake_run, outside):
    done = fake_run(SUCCEED, tmpfs=outside / "cache", script='''
        cat /dev/zero >$XDG_CACHE_HOME/filler 2>&-; exec "$@"''')
    assert (done.returncode, done.stderr) == (0, b"")


def test_cache_that_fills_during_the_run(fake_run, outside):
    def run(code, *options):
        fill = ("os.system('cat /dev/zero >$XDG_CACHE_HOME/filler 2>&-')\n"
                "console.write(b'<6>more\\n' * 1000)\n")
        return fake_run(fill + code, *options, tmpfs=outside / "cache")

    line = complaint(run(SUCCEED))
    assert "cannot write" in line and FULL in line
    assert "BUG: unsaved" in complaint(run(
        "console.write(b'<0>BUG: unsaved\\n')" + SUCCEED))
    assert f".state: {FULL}" in complaint(run("", "--timeout", "1"), 124)


def test_guest_fills_the_shared_disk(tmp_path):
    done = in_shell('cd small && exec "$@"', [
        VCX, *RUN, "--console", "console", "--", "sh", "-c", """
            cat /dev/zero >filler
            for i in $(seq 9); do printf '<4>%900s\\n' $i >/dev/kmsg; done
        """], tmpfs=tmp_path / "small")
    assert done.returncode == 125
    assert done.stderr.decode().splitlines() == [
        f"cat: write error: {FULL}",
        f"vcx: cannot write console: {FULL}"]


def test_guest_out_of_memory():
    done = vcx(*RUN, "--memory", "256M", "--console", "console", "--",
               "sh", "-c", f"""{KILL_AT_ONCE}
        cat /proc/self/oom_score_adj /proc/$PPID/oom_score_adj
        exec tail /dev/zero""")
    assert (done.returncode, done.stdout) == (137, b"500\n-1000\n")
    assert b"out of memory and killed 'tail'; --memory" in done.stderr


def test_guest_whose_memory_cannot_be_freed():
    done = vcx(*RUN, "--memory", "256M", "--console", "console", "--",
               "sh", "-c", f"""{KILL_AT_ONCE}
        mount -t ramfs ram /run; cat /dev/zero >/run/all""")
    # The agent lives to report the kill, or else the kernel gives up.
    assert done.returncode in (137, 125)
    assert b"out of memory" in done.stderr and b"Traceback" not in done.stderr


def test_folders_too_long_for_a_socket(outside):
    deep = outside / ("long, and odd " * 10) / ("x" * 200)
    (deep / "vcx").mkdir(parents=True)
    for folder in guest_root().folder, virtiofsd():
        (deep / "vcx" / folder.name).symlink_to(folder)
    name = f"long{os.getpid()}".ljust(40, "x")
    done = in_shell("""
        coproc "$@" run --driver rxe --name $NAME -- sh -c 'echo; read x'
        run=$COPROC_PID
        read -r <&${COPROC[0]} && "$@" fault list --name $NAME
        echo >&${COPROC[1]}; wait $run
    """, without_build(), env=os.environ | {
        "NAME": name, **dict.fromkeys(
            ["XDG_CACHE_HOME", "XDG_RUNTIME_DIR", "TMPDIR"], str(deep))})
    assert (done.returncode, done.stderr) == (
        0, b"vcx: this machine has no vcx adapter\n")


def test_qmp_socket_with_a_long_path(tmp_path, monkeypatch):
    deep = tmp_path / ("x" * 200)
    deep.mkdir()
    monkeypatch.chdir(deep)
    with (socket.create_server("qmp", family=socket.AF_UNIX),
          registry.connect(Path.cwd() / "qmp") as connection):
        assert connection.getpeername() == "qmp"
