# SPDX-License-Identifier: GPL-2.0-or-later
"""Builds do what is needed, no more, and survive being cut short."""

import os
import signal
import subprocess

import pytest

from command import DEADLINE, VCX, vcx
from harness import wait_until
from vcxlib.build import cache, util
from vcxlib.paths import BUILD, INITRAMFS, QEMU


def test_second_build_makes_nothing():
    def stamps():
        return {path: path.stat().st_mtime_ns for path in
                (QEMU, INITRAMFS, *BUILD.glob("images/*"))}

    assert vcx("build").returncode == 0
    before = stamps()
    done = vcx("build")
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
    assert stamps() == before


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL],
                         ids=lambda number: number.name)
def test_interrupted_build_resumes(number, tmp_path):
    env = os.environ | {"VCX_BUILD_DIR": str(tmp_path)}
    with subprocess.Popen(["env", "--default-signal", VCX, "build",
                           "programs"], env=env) as first:
        wait_until(lambda: list(tmp_path.glob("images/*.o")))
        first.send_signal(number)
        assert first.wait(DEADLINE) == -number

    done = vcx("build", "programs", env=env)
    assert done.returncode == 0, done.stderr
    assert os.access(tmp_path / "images/loopback-write", os.X_OK)


def test_cache_holds_only_finished_work_for_these_inputs(tmp_path,
                                                         monkeypatch):
    monkeypatch.setattr(cache, "CACHE", tmp_path)
    recipe = tmp_path / "recipe"
    recipe.write_text("one")

    def get(make):
        folder = cache.cached("thing", [recipe], "a thing", make)
        return [path.name for path in folder.iterdir()]

    def interrupted(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        get(interrupted)
    assert get(lambda folder: (folder / "first").touch()) == ["first"]
    assert get(interrupted) == ["first"]
    recipe.write_text("two")
    assert get(lambda folder: (folder / "second").touch()) == ["second"]


def test_mirror_follows_its_source_and_never_writes_to_it(tmp_path):
    source, copy = tmp_path / "source", tmp_path / "copy"
    source.mkdir()
    for name in "edited", "removed":
        (source / name).write_text("theirs")
    util.mirror(source, copy)
    util.write_if_changed(copy / "edited", "ours")
    (source / "removed").rename(source / "added")
    util.mirror(source, copy)

    assert (source / "edited").read_text() == "theirs"
    assert {path.name: path.read_text() for path in copy.iterdir()} == {
        "edited": "ours", "added": "theirs"}
