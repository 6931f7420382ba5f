# SPDX-License-Identifier: GPL-2.0-or-later
"""A share behaves as a local file system does."""

import collections
import contextlib
import os
import pwd
import sqlite3
from pathlib import Path

import pytest

from support.command import VCX, children, need_namespaces, shell, vcx
from support.harness import machine, wait_until
from support.rigged import in_shell
from vcxlib.vm import launch, network
from vcxlib.vm.barrier import Barriers
from vcxlib.vm.logs import Logs
from vcxlib.vm.machine import Share


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    writable, locked = map(tmp_path_factory.mktemp, ["writable", "locked"])
    writable.chmod(0o777)
    return writable, locked


@pytest.fixture
def nodes(shared_guest, folders, monkeypatch):
    """Two guests, whose writable share is the test's current folder."""
    writable, locked = folders
    monkeypatch.chdir(writable)
    return shared_guest(drivers=("rxe", "rxe"), memory="512M", shares=[
        Share(writable), Share(locked, read_only=True)])


def start(node, script, **settings):
    return node.start(f"cd {Path.cwd()}\n{script}", **settings)


def run(node, script, **settings):
    return start(node, script, **settings).wait().stdout


def python(node, code):
    return node.start(["env", "-C", Path.cwd(), "python3", "-Suc",
                       f"if True:{code}"])


def test_appends_from_everywhere_are_all_kept_whole(nodes):
    jobs = [start(node, f"""
        for who in {number}a {number}b; do
            for i in $(seq 200); do echo $who-{"x" * 500}; done >>log &
        done; wait""") for number, node in enumerate(nodes)]
    ours = 0

    def append_until_they_end():
        nonlocal ours
        with open("log", "a") as log:
            log.write(f"host-{'x' * 500}\n")
        ours += 1
        return all(job.process.status is not None for job in jobs)

    wait_until(append_until_they_end)
    assert collections.Counter(Path("log").read_text().split()) == {
        f"{who}-{'x' * 500}": ours if who == "host" else 200
        for who in ("0a", "0b", "1a", "1b", "host")}


def test_changes_are_seen_at_once(nodes):
    reader = python(nodes[0], """
        import os, sys
        fd = os.open("news", os.O_RDONLY | os.O_CREAT)
        print("open")
        for number, _ in enumerate(sys.stdin):
            print(number, os.stat("news").st_size, os.pread(fd, 99, 0))""")
    reader.wait_for_output("open")
    for number, text in enumerate([b"one", b"two", b"longer", b""]):
        Path("news").write_bytes(text)
        reader.write("\n")
        assert reader.wait_for_output(f"^{number} (.*)\n")[1] == \
            f"{len(text)} {text}"


def test_file_outlives_its_name(nodes):
    assert python(nodes[0], """
        import os
        fd = os.open("gone", os.O_RDWR | os.O_CREAT)
        os.unlink("gone")
        os.write(fd, b"kept and cut")
        os.ftruncate(fd, 4)
        print(os.fstat(fd).st_nlink, open(f"/dev/fd/{fd}").read())
    """).wait().stdout == "0 kept\n"


def test_space_is_allocated_and_freed(nodes):
    run(nodes[0], "fallocate -l 2M full; fallocate -l 2M half; "
                  "fallocate --punch-hole -l 1M half")
    assert [(os.stat(name).st_size >> 20, os.stat(name).st_blocks >> 11)
            for name in ("full", "half")] == [(2, 2), (2, 1)]


def test_mapping_that_is_still_open_at_the_end(nodes):
    Path("mapped").write_bytes(b"....")
    python(nodes[0], """
        import mmap, os
        fd = os.open("mapped", os.O_RDWR)
        memory = mmap.mmap(fd, 4)
        memory[0:1] = b"a"
        os.pwrite(fd, b"b", 1)
        print(os.pread(fd, 2, 0), memory[:2])
        memory[2:] = b"cd"
        print("written")
        input()""").wait_for_output("b'ab' b'ab'\nwritten")
    nodes[0].vm.link.call("sync")
    assert Path("mapped").read_bytes() == b"abcd"


def test_locks_hold_within_a_node(nodes):
    assert python(nodes[0], """
        import fcntl, os
        for lock in fcntl.flock, fcntl.lockf:
            with open("lock", "w") as held:
                lock(held, fcntl.LOCK_EX)
                if not os.fork():
                    try:
                        lock(open("lock", "w"), fcntl.LOCK_EX | fcntl.LOCK_NB)
                    except BlockingIOError:
                        print("held")
                    os._exit(0)
                os.wait()""").wait().stdout == "held\n" * 2


def test_database_with_two_writers(nodes):
    with contextlib.closing(sqlite3.connect("db")) as db:
        db.executescript("pragma journal_mode = wal; create table t(n); "
                         "insert into t values (0)")
    for job in [python(nodes[0], """
        import sqlite3
        db = sqlite3.connect("db", timeout=100, isolation_level=None)
        for _ in range(20):
            db.execute("update t set n = n + 1")""") for _ in range(2)]:
        job.wait()
    with contextlib.closing(sqlite3.connect("db")) as db:
        assert db.execute("select n from t").fetchall() == [(40,)]


def test_files_that_are_not_in_use_cost_the_host_nothing(nodes):
    def descriptors():
        return sum(len(os.listdir(f"/proc/{pid}/fd"))
                   for pid in children(os.getpid()))

    os.mkdir("many")
    for number in range(200):
        Path(f"many/{number}").touch()
    before = descriptors()
    assert run(nodes[0], "find many -size 0 -type f | wc -l") == "200\n"
    wait_until(lambda: descriptors() < before + 20)


def test_new_file_is_not_from_the_future(nodes):
    run(nodes[0], "date -s '30 seconds ago'")
    nodes[0].vm.set_clock()
    assert run(nodes[0], "touch new; find new -newermt now") == ""


def test_owners_and_modes(nodes):
    run(nodes[0], "umask 027; touch roots")
    run(nodes[0], "umask 002; mkdir nobodys", user="nobody")
    us = os.geteuid()
    assert [(os.stat(name).st_uid, os.stat(name).st_mode & 0o777)
            for name in ("roots", "nobodys")] == [
        (us, 0o640), (us or pwd.getpwnam("nobody").pw_uid, 0o775)]


def test_remounting_does_not_unlock_a_share(nodes, folders):
    _, locked = folders
    (locked / "file").write_text("kept")
    said = run(nodes[0], f"""cd {locked}; mount -o remount,rw {locked}
        for change in "tee file" "touch new" "chmod 0 file" "rm file"; do
            $change </dev/null 2>&1 || true
        done""")
    assert said.count("Read-only file system") == 4
    assert [path.read_text() for path in locked.iterdir()] == ["kept"]


def test_ordinary_user_without_namespaces():
    need_namespaces()
    assert shell(f"""
        chmod 777 .
        bwrap --dev-bind / / --unshare-user --disable-userns --uid 1234 \
            --gid 1234 env XDG_RUNTIME_DIR=$PWD {VCX} run --driver rxe -- \
            sh -ec 'findmnt -no FSTYPE .; touch roots
                    setpriv --reuid 7 --regid 7 --clear-groups mkdir others
                    stat -c %u:%g roots others'
    """).split() == ["virtiofs", "1234:1234", "1234:1234"]


def test_programs_from_a_share_never_run_stale_code():
    """The debug kernel clears pages only if it is told to."""
    done = vcx("run", "--kernel", "debug", "--driver", "rxe", "--cpus", "1",
               "--", "python3", "-Sc", r"""if True:
        import ctypes, mmap, os
        fd = os.open("code", os.O_RDWR | os.O_CREAT)
        for number in range(50):
            # mov $number, %eax; ret.  A whole page, so nothing is padded.
            os.pwrite(fd, b"\xb8%c\0\0\0\xc3" % number + bytes(4090), 0)
            with mmap.mmap(fd, 4096, mmap.MAP_PRIVATE, mmap.PROT_READ
                           | mmap.PROT_WRITE | mmap.PROT_EXEC) as code:
                address = ctypes.addressof(ctypes.c_char.from_buffer(code))
                print(ctypes.CFUNCTYPE(ctypes.c_int)(address)())""")
    assert list(map(int, done.stdout.split())) == list(range(50)), done.stderr


def test_9p_keeps_appends_and_reports_a_full_disk(tmp_path):
    done = in_shell('cd small; "$@"; wc -l <log', [
        VCX, "run", "--driver", "rxe", "--qemu-arg=-m", "--qemu-arg=1G", "--",
        "sh", "-c", """findmnt -no FSTYPE . | tail -n 1
        for i in 1 2; do
            for j in $(seq 100); do echo $i; done >>log &
        done; wait
        head -c 2M /dev/zero >filler"""], tmpfs=tmp_path / "small")
    assert done.stdout.split() == [b"9p", b"200"], done.stderr
    assert b"No space left on device" in done.stderr


def test_open_file_survives_saving_and_resuming(boot, tmp_path, outside):
    def await_migration(qmp):
        wait_until(lambda: qmp.execute("query-migrate").get("status")
                   in ("completed", "failed"))
        assert qmp.execute("query-migrate")["status"] == "completed"

    settings = dict(driver="rxe", memory="512M", shares=[Share(tmp_path)])
    first = boot(**settings)
    run(first, """exec 3>>log; echo before >&3
        (until test -e go; do sleep 0.1; done; echo after >&3) &>/dev/null &
    """)
    first.set_running(False)
    first.qmp("migrate", uri=f"file:{outside}/saved")
    await_migration(first.vm.qmp)
    first.close()

    Path("go").touch()
    again, logs = machine(qemu_args=["-incoming", "defer"], **settings), Logs()
    with (logs.open([again], outside / "console", outside / "qemu"),
          launch.paused(again, launch.unique_name(), logs,
                        [network.slirp(again, 0)], Barriers(1)) as second):
        second.qmp.execute("migrate-incoming", uri=f"file:{outside}/saved")
        await_migration(second.qmp)
        second.qmp.execute("cont")
        wait_until(lambda: Path("log").read_text() == "before\nafter\n")
