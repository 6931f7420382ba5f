# SPDX-License-Identifier: GPL-2.0-or-later
"""Cold builds of tiny recipes: two at once, killed, and on a full disk."""

import contextlib
import os
import subprocess
import sys
from pathlib import Path

import pytest

from support.command import DEADLINE
from support.rigged import in_shell
from vcxlib.build.paths import SOURCE

# The recipe is a script, which is told its folder as $0.
BUILDER = [sys.executable, "-c", """if True:
    import subprocess, sys
    from vcxlib.build.cache import cached
    from vcxlib.common.errors import VcxError

    def make(folder):
        subprocess.run(["sh", "-ec", sys.argv[1], folder], check=True)
        (folder / "stamp").write_text("made")

    try:
        print(cached("thing", [], "a thing", make))
    except VcxError as error:
        sys.exit(str(error))
"""]


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("PYTHONPATH", str(SOURCE / "scripts"))


@contextlib.contextmanager
def building(recipe):
    with subprocess.Popen([*BUILDER, recipe], text=True, stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE) as builder:
        try:
            yield builder
        finally:
            builder.kill()


def made_by(builder):
    output, errors = builder.communicate("\n", DEADLINE)
    assert builder.returncode == 0, errors
    return sorted(os.listdir(output.strip()))


def test_two_cold_builds_do_the_work_once():
    with building("echo begun; read x; touch $0/first") as first:
        assert first.stdout.readline() == "begun\n"
        with building("touch $0/second") as second:
            assert f"process {first.pid} is preparing a thing" in \
                second.stderr.readline()
            assert made_by(first) == made_by(second) == ["first", "stamp"]


def test_second_build_takes_over_from_a_killed_one_and_its_orphans():
    with building("touch $0/half; echo begun; read x; touch $0/late || :; "
                  "echo ended") as first:
        assert first.stdout.readline() == "begun\n"
        with building("echo begun; read x; touch $0/second") as second:
            assert "waiting for another vcx" in second.stderr.readline()
            first.kill()
            assert second.stdout.readline() == "begun\n"
            assert first.communicate("\n", DEADLINE)[0] == "ended\n"
            assert made_by(second) == ["second", "stamp"]
    assert not list(Path("cache/vcx").glob("*partial*"))


def test_build_that_fills_the_disk_gives_the_room_back(tmp_path):
    done = in_shell("""
        "$@" 'cat /dev/zero >$0/large || :' && exit 1
        ls cache/vcx
        cat "$("$@" true)/stamp"
    """, BUILDER, tmpfs=tmp_path / "cache", text=True)
    assert (done.returncode, done.stdout) == (0, "thing.lock\nmade")
    assert "cannot prepare a thing" in done.stderr
    assert "Traceback" not in done.stderr
