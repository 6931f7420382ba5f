# SPDX-License-Identifier: GPL-2.0-or-later
"""`vcx cache` shows what the cache holds, and removes only what is spare."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from support.command import complaint, shell, spawned, vcx
from vcxlib.build.inventory import DAY
from vcxlib.build.paths import SOURCE

CACHE = Path("cache/vcx")
# Takes a name, a version and a description, and uses that entry until its
# input ends.  With a fourth word, it is making the entry until then.
USER = [sys.executable, "-c", """if True:
    import sys
    from vcxlib.build.cache import cached

    def stay(folder):
        print(folder.name, flush=True)
        sys.stdin.read()

    def fill(folder):
        (folder / "data").write_bytes(bytes(1 << 20))

    name, version, what, *is_slow = sys.argv[1:]
    stay(cached(name, [version], what, stay if is_slow else fill))
"""]


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("PYTHONPATH", str(SOURCE / "scripts"))


def age(path, days):
    then = time.time() - days * DAY
    os.utime(path, (then, then))


def use(name, version="1", what="a thing", days_ago=0):
    entry = subprocess.run([*USER, name, version, what], input="", text=True,
                           capture_output=True, check=True).stdout.strip()
    age(next(CACHE.rglob(f"{entry}.use.lock")), days_ago)
    return entry


def listed():
    return {Path(each["path"]).name: each
            for each in json.loads(vcx("cache", "--json").stdout)}


def prune(*options):
    done = vcx("cache", "prune", *options)
    assert (done.returncode, done.stderr) == (0, b"")
    return done.stdout.decode()


def test_empty_cache_stays_so():
    assert b"holds 0 MiB" in vcx("cache").stdout
    assert listed() == {} and prune("--all") == "removed 0 MiB in all\n"
    assert not os.listdir()


def test_prune_keeps_the_version_that_was_used_last():
    first = use("thing", "1", days_ago=3)
    second = use("thing", "2", days_ago=2)
    assert listed()[first]["prune"] == "superseded"
    use("thing", "1")
    entries = listed()
    assert (entries[first]["prune"], entries[first]["what"]) == (None,
                                                                 "a thing")
    assert entries[first]["bytes"] >> 20 == 1
    assert f"would remove {second}" in prune("--dry-run")
    assert listed() == entries
    assert f"removed {second}" in prune()
    assert sorted(os.listdir(CACHE)) == [first, f"{first}.use.lock",
                                         "thing.lock"]


@pytest.mark.parametrize("name, superseded", [("prepared/packages", 0),
                                              ("build", 1)])
def test_entries_that_only_share_a_name(name, superseded):
    entries = [use(name, version, what, days_ago) for version, what, days_ago
               in [("1", "this", 3), ("2", "that", 2), ("3", "this", 1)]]
    prune()
    assert set(listed()) == set(entries[superseded:])


def test_prune_by_age():
    use("old", days_ago=31)
    recent = use("recent", days_ago=8)
    prune()
    assert set(listed()) == {recent}
    prune("--older-than", "7d")
    assert not listed()
    assert "not a number of days" in complaint(
        vcx("cache", "prune", "--older-than", "nan"))


@pytest.mark.parametrize("more", [[], ["slowly"]], ids=["using", "making"])
def test_what_a_running_vcx_needs_stays(more):
    with spawned([*USER, "thing", "1", "a thing", *more], text=True,
                 stdin=subprocess.PIPE, stdout=subprocess.PIPE) as user:
        entry = user.stdout.readline().strip()
        assert f"kept {entry}, which a running vcx" in prune("--all")
        assert (CACHE / entry).exists()
    assert f"removed {entry}" in prune("--all")


def test_downloads_logs_and_saved_guests():
    ours = f"20260101-000000-{os.getpid()}.console"
    new, old = (f"{digit * 12}-{digit * 12}" for digit in "01")
    shell(f"""mkdir -p {CACHE}/apt/archives; cd {CACHE}; mkdir saved logs
        touch saved/{new} saved/{old}
        touch logs/{ours} logs/20260101-000000-0.qemu""")
    age(CACHE / "saved" / old,
        time.clock_gettime(time.CLOCK_BOOTTIME) / DAY + 1)
    assert b"saved guests: 2" in vcx("cache", "list").stdout
    prune()
    assert set(listed()) == {new, ours, "20260101-000000-0.qemu"}
    prune("--all")
    assert set(listed()) == {ours}


def test_other_files_and_what_links_lead_to_stay():
    shell(f"""mkdir -p {CACHE}/mine precious; touch {CACHE}/a.partial.txt
        touch precious/0123456789ab-0123456789ab
        ln -s $PWD/precious {CACHE}/saved
        ln -s $PWD/precious {CACHE}/guest-0123456789ab
        mkfifo {CACHE}/guest-0123456789ab.use.lock""")
    prune("--all")
    assert sorted(os.listdir(CACHE)) == ["a.partial.txt", "mine", "saved"]
    assert len(os.listdir("precious")) == 1
