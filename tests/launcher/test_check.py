# SPDX-License-Identifier: GPL-2.0-or-later
"""`--check`: its options, lines and status; and what a time-out says."""

import json
import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from support.command import DEADLINE, VCX, complaint, vcx
from vcxlib.build.paths import SOURCE
from vcxlib.cli.machines import machines_from
from vcxlib.cli.main import make_parser
from vcxlib.cli.options import HAZARDS

EXAMPLES = SOURCE / "examples/hazards"
COLD = ["--mkey-cache", "cold"]
WAITS = {"receive": "to post a receive.* for ever",
         "own-receive": "no receive posted",
         "peer": "an answer.* timeout 0", "page": "a page.* a fault rule"}


def properties(words):
    options = make_parser([]).parse_args(["shell", *shlex.split(words)])
    return machines_from(options)[0].device


def hazard_lines(stderr):
    return [line for line in stderr.decode().splitlines()
            if re.search(r"\bhazard [\w-]+:", line)]


@pytest.mark.parametrize("words", [
    "--check --allow-hazard key-in-use --allow-hazard mtu-mismatch",
    "--check --allow-hazard KEY_IN_USE,Mtu-Mismatch",
    "--check --allow-hazard 'key-in-use, mtu_mismatch'",
    "--device check=on,allow-hazards=key-in-use --allow-hazard mtu-mismatch",
])
def test_options_become_properties(words):
    assert properties(f"{words} --check-seed 7") == {
        "check": "on", "check-seed": "7",
        "allow-hazards": "key-in-use+mtu-mismatch"}


def test_options_that_need_check(capfd):
    assert properties("--allow-hazard key-in-use") == {}
    assert "without --check" in capfd.readouterr().err


def test_printed_command_checks():
    done = vcx("run", "--print-command", "--check", "--check-seed", "3")
    assert (done.returncode, done.stderr) == (0, b"")
    assert b",check=on,check-seed=3" in done.stdout


def test_ids_are_the_devices():
    line = complaint(vcx("run", "--device", "allow-hazards=none", "--",
                         "true"))
    assert re.findall(r"[a-z]+(?:-[a-z]+)+", line)[-len(HAZARDS) - 1:] \
        == ["allow-hazards", *HAZARDS]


def test_show_says_that_checking_is_off(vcx_guest):
    done = vcx("show", "hazards", "--json", "--name", vcx_guest.name)
    inside = vcx_guest.run("vcx show hazards --json")
    assert done.returncode == 0
    assert inside.stdout == done.stdout.decode() == "[]\n"
    assert "checking is off" in inside.stderr == done.stderr.decode()


def test_lines_owner_and_status():
    """The first is printed while COMMAND runs, the last as it ends."""
    script = """
        printf unfinished >&2
        unfenced-read >/dev/null & echo $!; wait
        mtu-mismatch >/dev/null
        vcx show hazards --json; read -r _
        exec key-in-use-recv >/dev/null"""
    with subprocess.Popen(
            [VCX, "run", *COLD, "--check", "--allow-hazard", "MTU_mismatch",
             "--name", f"check{os.getpid()}", "--timeout", str(DEADLINE),
             "--user", "nobody", "--", "sh", "-c", script],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE,
            stderr=subprocess.PIPE, text=True) as run:
        try:
            pid = int(run.stdout.readline())
            row, = json.loads(run.stdout.readline())
            assert run.stderr.readline() == "unfinished\n"
            first = run.stderr.readline()
            table = vcx("show", "hazards", "--name", f"check{os.getpid()}")
            last, = run.communicate("\n", DEADLINE)[1].splitlines()
        finally:
            run.terminate()

    assert run.returncode == 123
    owner = f"process unfenced-read, pid {pid}"
    assert (row["id"], row["count"], row["owner"]) == ("unfenced-read", 8,
                                                       owner)
    assert first.startswith(
        f"vcx: hazard unfenced-read: {row['explanation']} ({owner}")
    assert table.stdout.decode().splitlines()[1].split(maxsplit=4)[1:] == [
        "unfenced-read", hex(row["qp"]), "8", row["explanation"]]
    assert re.fullmatch(r"vcx: hazard key-in-use: QP .* "
                        r"\(process key-in-use-recv, pid \d+\)", last)


def test_failure_wins_and_nodes_are_named():
    done = vcx("run", *COLD, "--driver", "vcx,mlx5", "--device", "check=on",
               "--", "sh", "-c", "unfenced-read; vcx barrier done; exit 7")
    assert done.returncode == 7
    line, = hazard_lines(done.stderr)
    assert re.fullmatch(r"vcx: hazard unfenced-read: node 1: QP .* \(process "
                        r"unfenced-read, pid \d+(; \d times( so far)?)?\)",
                        line)


def test_sweep_reports_hazards():
    done = vcx("run", *COLD, "--check", "--sweep", "cmd=ALLOC_XRCD", "--",
               "mtu-mismatch")
    assert done.returncode == 123, done.stderr
    line, = hazard_lines(done.stderr)
    assert line.startswith("vcx: hazard mtu-mismatch: QP")


@pytest.mark.parametrize("ending, status", [
    ("send(EXIT, me, b'0')", 123), ("send(EXIT, me, b'3')", 3),
    ("hang()", 124), ("os._exit(0)", 125)])
def test_hazards_that_only_the_log_has(fake_run, ending, status):
    """There are more than the launcher passes on of QEMU's other lines."""
    lines = [f"vcx: hazard key-in-use: QP {qp:#x}: words" for qp in range(30)]
    done = fake_run(f"print(*{lines}, sep='\\n', flush=True); {ending}",
                    *(["--timeout", "1"] if status == 124 else []))
    assert (done.returncode, hazard_lines(done.stderr)[:31]) == (status, lines)


def test_owners_without_probes(vcx_guest):
    """This guest has set none, so only living QPs have one."""
    def owners():
        return vcx_guest.vm.link.call("find_owners", device=vcx_guest.dev,
                                      qps=[1, qp])

    job = vcx_guest.start("echo $$; exec loopback-write -w")
    pid = job.wait_for_output(r"(\d+)\nholding")[1]
    qp = vcx_guest.vm.adapter.query("qps", filter="service=rc")[-1]["number"]
    assert owners() == ["kernel module ib_core",
                        f"process loopback-write, pid {pid}"]
    job.wait()
    assert owners()[1] is None


@pytest.mark.parametrize("check", [False, True])
def test_time_out_says_what_qps_wait_for(check):
    subprocess.run(
        [SOURCE / "scripts/build-step", "in-guest", "gcc", f"-I{EXAMPLES}",
         "-o", Path("stuck").absolute(), Path(__file__).with_name("stuck.c"),
         EXAMPLES / "pair.c", "-libverbs"], check=True, timeout=DEADLINE)
    done = vcx("run", *COLD, *(["--check"] if check else []), "--timeout",
               "10", "--console", "console", "--fault", "page,drop", "--",
               "sh", "-c", """for each in receive peer page; do
                                  STUCK=$each ./stuck &
                              done; mtu-mismatch; wait""")
    assert done.returncode == 124
    assert len(hazard_lines(done.stderr)) == check
    said = re.findall(r"^vcx: QP (\w+): (.*)", done.stderr.decode(), re.M)
    state = Path("console.state").read_text()
    assert len(said) == len(WAITS), done.stderr
    for cause, words in WAITS.items():
        qp, = (qp for qp, reason in said if re.search(words, reason))
        assert re.search(rf"^{qp} +rc .* {cause} .*{words}", state, re.M)
