# SPDX-License-Identifier: GPL-2.0-or-later
"""`vcx run` and `vcx shell` behave like a command run on the host."""

import json
import os
import random
import re
import select
import subprocess
import termios
from pathlib import Path

import pytest

from support.command import DEADLINE, VCX, complaint, vcx

# These need no adapter, and this guest boots soonest.
RUN = ["run", "--driver", "rxe"]


def saved_console(line):
    """Return, and remove, the log that an error message names."""
    path = Path(re.search("the console log is (.*)", line)[1])
    text = path.read_text()
    path.unlink()
    return text


def test_streams_and_status():
    data = random.Random(1).randbytes(3_000_000)
    done = vcx(*RUN, "--", "sh", "-c",
               "yes >/dev/null & cat; echo aside >/dev/stderr; exit 42",
               stdin=data)
    assert (done.returncode, done.stderr) == (42, b"aside\n")
    assert done.stdout == data


@pytest.mark.parametrize("locale", [
    {"LC_ALL": "C.UTF-8"},
    {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"},
], ids=["utf-8", "ascii"])
def test_arguments_and_folders_arrive_byte_for_byte(tmp_path, locale):
    odd = b" a b,c,,'\"$x\\\n\t%s=\xff\xc3\xa9\xed\xa0\x80:ro,"
    folder = tmp_path / os.fsdecode(odd)
    share = folder / os.fsdecode(b"-" + odd)
    other = tmp_path / os.fsdecode(b"other" + odd)
    for each in folder, share, other:
        each.mkdir()
        (each / "file").write_bytes(bytes(each))
    words = [b"", b"--", odd, bytes(range(1, 256)), b"", b"--qemu-arg",
             b"\xff" * 100_000]
    variables = [b"ODD=" + odd, b"EMPTY=", b"-\xfe\n ,=="]
    done = vcx(*RUN, *(word for each in variables for word in ("--env", each)),
               "--share", f"{share.name}:ro", "--share", other, "--append", "",
               "--console", odd, "--pcap", odd + b"pcap", "--", "python3",
               "-Sc", """if True:
        import os, sys
        seen = [os.getcwdb(), os.environb[b"PWD"],
                *(open(path + "/file", "rb").read() for path in sys.argv[1:3]),
                *map(os.fsencode, sys.argv[3:])]
        open("seen", "wb").write(b"\\0".join(seen))
        sys.stdout.buffer.write(open("/proc/self/environ", "rb").read())
    """, share, other, *words, cwd=folder, env=os.environ | locale)
    assert (done.returncode, done.stderr) == (0, b"")
    assert (folder / "seen").read_bytes().split(b"\0") == [
        *map(bytes, (folder, folder, share, other)), *words]
    assert set(variables) < set(done.stdout.split(b"\0"))
    for name in odd, odd + b"pcap":
        assert (folder / os.fsdecode(name)).stat().st_size


def test_options_shape_the_guest(tmp_path, outside):
    link = outside / "link"
    link.symlink_to(tmp_path)
    locked = tmp_path / "locked"
    locked.mkdir()
    (locked / "file").write_text("shared")
    (tmp_path / "probe.py").write_text("""if True:
        import json, os, subprocess
        facts = {name: subprocess.getoutput(command) for name, command in {
            "cpus": "nproc",
            "user": "id -un; id -g",
            "mtu": "cat /sys/class/net/$VCX_NETDEV/mtu",
            "kib": "awk '/MemTotal/ { print $2 }' /proc/meminfo",
            "cmdline": "cat /proc/cmdline",
            "shared": "cat locked/file",
            "mounts": "findmnt -no VFS-OPTIONS locked",
            "routes": "ip route show default",
            "gid": "cat /sys/class/infiniband/$VCX_DEV/ports/1/gids/$VCX_GID",
            "serial": "cat /sys/class/dmi/id/product_name",
        }.items()}
        print(json.dumps(facts | dict(os.environ)))
    """)
    tmp_path.chmod(0o755)
    done = vcx(*RUN, "--cpus", "1", "--memory", "0.5GB", "--mtu", "1500",
               "--accel", "tcg", "--user", "54321:7", "--share", "locked:ro",
               "--append", "vcx.test=1", "--console", "console",
               "--qemu-arg", "-smbios", "--qemu-arg", "type=1,product=probe",
               "--", "python3", link / "probe.py",
               env=os.environ | {"PWD": str(link)})
    assert done.returncode == 0, done.stderr
    facts = json.loads(done.stdout)
    assert 400_000 < int(facts["kib"]) < 512 * 1024
    assert facts["cmdline"].endswith(" vcx.test=1")
    assert facts["mounts"].startswith("ro,")
    assert facts.items() >= {
        "cpus": "1", "user": "user54321\n7", "mtu": "1500", "shared": "shared",
        "routes": "", "serial": "probe", "PWD": str(link),
        "gid": "0000:0000:0000:0000:0000:ffff:0a00:020f",
        "VCX_ADDR": "10.0.2.15", "VCX_PEERS": "10.0.2.15", "VCX_NODE": "0",
        "VCX_HOSTS": "vcx",
    }.items()
    assert "Linux version 6.12" in (tmp_path / "console").read_text()


def test_alias_in_every_kind_of_place(vcx_guest):
    top = vcx_guest.run("""cd $(mktemp -d); mkdir real taken; touch real/file
                           ln -s elsewhere/second first; pwd""").stdout.strip()
    for name in "new/link", "taken", "first", "real":
        vcx_guest.vm.link.call("add_alias", alias=f"{top}/{name}",
                               path=f"{top}/real")
        assert vcx_guest.run(["ls", f"{top}/{name}/"]).stdout == "file\n"


def test_feature_of_mlx5_ib_is_pointed_out():
    done = vcx("run", "--", "sh", "-c",
               "verbs-test vcx_missing_features_are_refused; exit 3")
    assert done.returncode == 3
    assert re.search(rb"^vcx: .* raw packet QPs, .*; try --driver mlx5$",
                     done.stderr, re.M)


def test_missing_command_gives_127():
    assert "no-such-program" in complaint(vcx(*RUN, "--", "no-such-program"),
                                          status=127)


def test_timeout_gives_124_and_saves_the_state():
    line = complaint(vcx("run", "--mkey-cache", "cold", "--timeout", "15",
                         "--fault", "cmd=CREATE_QP,drop", "--",
                         "loopback-write"), 124)
    assert "Linux version" in saved_console(line)
    path = Path(re.search("state is in (.*);", line)[1])
    state = path.read_text()
    path.unlink()
    assert re.search(r"loopback-write .* state D\n(  .*\n)*  \w*create_qp",
                     state)
    assert "CREATE_QP: dropped" in state and "vcx0: qps" in state


def test_panic_gives_125():
    line = complaint(vcx(*RUN, "--", "sh", "-c",
                         "echo c >/proc/sysrq-trigger"))
    assert "Kernel panic" in line
    assert "sysrq triggered crash" in saved_console(line)


@pytest.mark.parametrize("options, status", [([], 125),
                                             (["--allow-splat"], 0)])
def test_splat_fails_a_command_that_succeeded(options, status):
    done = vcx(*RUN, *options, "--console", "console", "--", "sh", "-c",
               "echo 'WARNING: CPU: 0 PID: 1 at made/up.c:1' >/dev/kmsg")
    assert done.returncode == status
    assert (b"made/up.c" in done.stderr) == bool(status)


def test_closed_output_ends_the_run():
    done = subprocess.run(
        ["bash", "-o", "pipefail", "-c", '"$@" -- yes | head -n 1', "bash",
         VCX, *RUN], stdin=subprocess.DEVNULL, capture_output=True,
        timeout=DEADLINE)
    assert (done.returncode, done.stdout, done.stderr) == (141, b"y\n", b"")


def test_shell_has_a_terminal():
    master, slave = os.openpty()
    termios.tcsetwinsize(slave, (31, 97))
    before = termios.tcgetattr(slave)

    def expect(text):
        seen = b""
        while text not in seen:
            assert select.select([master], [], [], DEADLINE)[0], seen
            seen += os.read(master, 4096)

    with subprocess.Popen([VCX, "shell", "--driver", "rxe"], stdin=slave,
                          stdout=slave, stderr=slave) as shell:
        try:
            expect(b"# ")
            os.write(master, b"sh -c 'stty size; exec sleep 1000'\r")
            expect(b"31 97")
            os.write(master, b"\x03")
            expect(b"# ")
            os.write(master, b"exit $?\r")
            assert shell.wait(DEADLINE) == 130
        finally:
            shell.terminate()
    assert termios.tcgetattr(slave) == before


def test_emulated_cpu_claims_no_fast_string_instructions():
    done = vcx(*RUN, "--accel", "tcg", "--", "grep", "^flags", "/proc/cpuinfo")
    flags = set(done.stdout.decode().split())
    assert "avx2" in flags and not flags & {"erms", "fsrm"}, done.stderr
