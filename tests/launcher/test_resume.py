# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs that start from a saved guest.  test_shelf.py needs no guest."""

import json
import os
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.command import DEADLINE, complaint, vcx
from support.harness import wait_until
from support.rigged import in_shell, without_build
from vcxlib.build.ingredients import guest_root, virtiofsd
from vcxlib.vm import registry, snapshot

# A guest's kernel lies at a random address, which tells its boots apart.
BOOT = "grep -m1 ' _stext$' /proc/kallsyms"
# What a run finds, before it leaves its own traces.
SURVEY = f"""
echo "random=$(head -c16 /dev/urandom | od -An -tx8)"
echo "boot_id=$(cat /proc/sys/kernel/random/boot_id)"
echo "boot=$({BOOT})"
echo "time=$(date +%s)"
echo "traces=$(ls /tmp/trace /etc/trace 2>&-)$TRACE"
echo "shares=$(grep virtiofs /proc/mounts | cut -d' ' -f2)"
echo "files=$(ls)"
echo "memlock=$(ulimit -l)"
echo "faults=$(vcx fault list --json)"
touch /tmp/trace /etc/trace
"""
BOOT_RULE = "cmd=QUERY_HCA_CAP:delay=1us"
DAY = 24 * 60 * 60
A_DAY_LATER = f"""
import time
time.time = lambda real=time.time: real() + {DAY}
"""
# On a busy host, a boot can miscalibrate its clock and so not be saved.
ANY_CLOCK_WILL_DO = """
from vcxlib.vm.guest import Vm
Vm.prepare_for_saving = lambda vm, real=Vm.prepare_for_saving: real(vm) or True
"""
EVERY_BOOT_WARNS = """
import re
logs.SPLAT = re.compile(logs.PREFIX + b"(Linux version).*")
"""


class Cache:
    """One with the usual downloads, and saved guests of its own."""

    def __init__(self, home, copy_of=None):
        self.home, self.saved = home, home / "vcx/saved"
        self.env = os.environ | {"XDG_CACHE_HOME": str(home)}
        self.saved.mkdir(parents=True)
        for folder in guest_root().folder, virtiofsd():
            (home / "vcx" / folder.name).symlink_to(folder)
        for path in copy_of.saved.iterdir() if copy_of else []:
            shutil.copy(path, self.saved)

    def files(self):
        return {path.name: path.stat().st_ino for path in self.saved.iterdir()}

    def words(self, script, *options, changes=""):
        return [*without_build(ANY_CLOCK_WILL_DO + changes), "run", *options,
                "--", "bash", "-c", script]

    def run(self, *words, cwd=None, **settings):
        return subprocess.run(self.words(*words, **settings), env=self.env,
                              cwd=cwd, input=b"", capture_output=True,
                              timeout=DEADLINE)

    def output(self, *words, **settings):
        done = self.run(*words, **settings)
        assert (done.returncode, done.stderr) == (0, b"")
        return done.stdout.decode().strip()

    def survey(self, folder, *options, **settings):
        (folder / f"file-of-{folder.name}").touch()
        lines = self.output(SURVEY, *options, cwd=folder, **settings)
        return dict(line.split("=", 1) for line in lines.splitlines())


def at_once(function, arguments):
    with ThreadPoolExecutor() as threads:
        return list(threads.map(function, arguments))


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    """A cache after two runs that found it empty, and raced to save."""
    cache = Cache(tmp_path_factory.mktemp("cache"))
    cache.firsts = at_once(
        lambda folder: cache.survey(folder, "--env", "TRACE=1", "--memlock",
                                    "1M", "--fault", "link"),
        [tmp_path_factory.mktemp("first") for _ in range(2)])
    cache.boot = cache.output(BOOT, cwd=tmp_path_factory.mktemp("second"))
    yield cache
    shutil.rmtree(cache.home)


@pytest.fixture
def own_cache(outside):
    yield lambda copy_of=None: Cache(outside / "cache", copy_of)
    shutil.rmtree(outside / "cache")


def test_racing_boots_leave_one_saved_guest(filled):
    assert len(filled.files()) == 1
    assert [each["boot"] for each in filled.firsts].count(filled.boot) == 1


def test_resumed_guests_share_nothing_but_their_boot(filled, tmp_path_factory):
    before = filled.files()
    folders = [tmp_path_factory.mktemp("later") for _ in range(3)]
    surveys = at_once(filled.survey, folders)
    for folder, found in zip(folders, surveys):
        assert found.items() >= {
            "boot": filled.boot, "traces": "", "shares": str(folder),
            "files": f"file-of-{folder.name}", "memlock": "unlimited",
            "faults": "[]"}.items()
    for name in "random", "boot_id":
        assert len({each[name] for each in surveys + filled.firsts}) == 5
    assert filled.files() == before


def test_clock_is_right_a_day_later(filled, tmp_path):
    start = int(time.time())
    found = filled.survey(tmp_path, changes=A_DAY_LATER)
    assert found["boot"] == filled.boot
    assert start <= int(found["time"]) - DAY <= time.time() + 1
    # It compares the adapter's clock with the kernel's.
    filled.output("verbs-test completions_have_timestamps",
                  changes=A_DAY_LATER)


def test_console_has_the_saved_boot_and_is_judged(filled):
    assert filled.output(BOOT, "--console", "console") == filled.boot
    log = Path("console").read_text()
    assert log.count("Linux version") == 1 and "taints kernel" in log
    assert '"Linux version"' in complaint(
        filled.run("true", changes=EVERY_BOOT_WARNS))


def test_boot_that_warns_is_not_saved(own_cache):
    cache = own_cache()
    assert '"Linux version"' in complaint(
        cache.run("true", changes=EVERY_BOOT_WARNS))
    assert not cache.files()


def test_fresh_boot_neither_resumes_nor_saves(filled):
    before = filled.files()
    assert filled.output(BOOT, "--fresh-boot") != filled.boot
    assert filled.files() == before


def test_rules_count_as_after_a_boot(own_cache):
    def run():
        boot, rules = cache.output(
            f"{BOOT}; loopback-write >/dev/null; vcx fault list --json",
            "--device", f"faults={BOOT_RULE}", "--fault",
            "cmd=CREATE_QP,delay=1us").splitlines()
        return boot, [(rule["matched"], rule["fired"])
                      for rule in json.loads(rules)]

    cache = own_cache()
    _, counts = booted = run()
    assert len(counts) == 2 and all(fired for _, fired in counts)
    assert run() == booted


def test_rule_added_during_the_boot_is_not_saved(own_cache):
    cache, name = own_cache(), f"early{os.getpid()}"
    rules = "vcx fault list --json"
    with subprocess.Popen(cache.words(f"cat; {rules}", "--name", name),
                          env=cache.env, stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as first:
        wait_until(lambda: name in registry.running())
        assert vcx("fault", "add", "--name", name, "cmd=NOP").returncode == 0
        assert b"cmd=NOP" in first.communicate(timeout=DEADLINE)[0]
    assert cache.files() and cache.output(rules) == "[]"


def test_nodes_keep_their_addresses_and_reach_each_other():
    def run(drivers):
        done = vcx("run", "--driver", drivers, "--", "sh", "-ec", f"""
            for peer in $VCX_PEERS; do busybox ping -c1 $peer >/dev/null; done
            echo $VCX_NODE $VCX_ADDR $({BOOT}) \\
                $(cat /sys/class/net/$VCX_NETDEV/address)""")
        assert done.returncode == 0, done.stderr
        note, = done.stderr.splitlines()
        assert note.startswith(b"vcx: no RDMA traffic")
        return sorted(map(bytes.split, done.stdout.splitlines()))

    def resumed_pair():
        pair = run("vcx,mlx5")
        return pair == run("vcx,mlx5") and pair

    two = wait_until(resumed_pair, DEADLINE)
    three = run("vcx,mlx5,rxe")
    assert three[:2] == two
    for column in 0, 1, -1:
        assert len({node[column] for node in three}) == 3


def flip_a_bit_of_ram(path):
    with path.open("r+b") as file:
        middle = path.stat().st_size // 2
        byte, = os.pread(file.fileno(), 1, middle)
        os.pwrite(file.fileno(), bytes([byte ^ 1]), middle)


def cut_the_devices_short(path):
    """The checksum is right, so it is QEMU that refuses it, and loudly."""
    with open(os.memfd_create("ram"), "wb") as ram, path.open("r+b") as file:
        ram.truncate(2 << 30)
        saved = snapshot.read(file, ram.fileno())
        file.seek(0)
        snapshot.write(file, snapshot.Snapshot(
            saved.variables, saved.console,
            saved.devices[:len(saved.devices) // 2]), ram.fileno())


@pytest.mark.parametrize("damage", [flip_a_bit_of_ram, cut_the_devices_short])
def test_damaged_guest_is_replaced_silently(filled, own_cache, damage):
    cache = own_cache(filled)
    damage(*cache.saved.iterdir())
    boot = cache.output(BOOT, "--console", "console")
    assert boot != filled.boot
    assert Path("console").read_text().count("Linux version") == 1
    assert cache.output(BOOT) == boot


def test_read_only_cache_serves(filled):
    done = in_shell(
        'mount --bind -o ro $XDG_CACHE_HOME $XDG_CACHE_HOME && exec "$@"',
        filled.words(BOOT), tmpfs=Path("unused"), env=filled.env)
    assert (done.returncode, done.stderr) == (0, b"")
    assert done.stdout.decode().strip() == filled.boot


def test_disk_that_fills_during_the_save(own_cache):
    cache = own_cache()
    done = in_shell(
        f'"$@" && ls -A {cache.saved}',
        cache.words("echo ran", changes="shelf.SPARE_BYTES = -1 << 40"),
        tmpfs=cache.saved, env=cache.env)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"ran\n", b"")
