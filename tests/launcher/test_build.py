# SPDX-License-Identifier: GPL-2.0-or-later
"""Builds do what is needed, no more, and survive being cut short."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from support.command import DEADLINE, VCX, shell, vcx
from support.harness import wait_until
from vcxlib.build import cache, project, stamps, util
from vcxlib.build.paths import BUILD, INITRAMFS, QEMU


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


def test_built_parts_wait_for_no_other_build():
    assert vcx("build").returncode == 0
    with util.locked(BUILD / "build", "building a test"):
        done = vcx("run", "--print-command")
        assert (done.returncode, done.stderr) == (0, b"")


def test_wait_names_the_other_build_and_ends_once_needless(tmp_path):
    with (util.locked(tmp_path / "build", "building a test"),
          subprocess.Popen([VCX, "build", "programs"], stderr=subprocess.PIPE,
                           env=os.environ | {"VCX_BUILD_DIR": str(tmp_path)},
                           text=True) as waiter):
        try:
            assert (f"before building programs: process {os.getpid()} is "
                    "building a test, as '") in waiter.stderr.readline()
            util.link(tmp_path / "images", BUILD / "images")
            util.link(tmp_path / "built/programs", stamps.STAMPS / "guest")
            assert waiter.wait(DEADLINE) == 0
        finally:
            waiter.kill()


def test_stamps_follow_the_source_and_the_options(tmp_path, monkeypatch):
    def build(part, key, has_new_options=False):
        monkeypatch.setattr(stamps, "source_key", lambda: key)
        with stamps.stamping([part], has_new_options):
            assert not stamps.are_built([part], key)

    monkeypatch.setattr(stamps, "STAMPS", tmp_path)
    build("guest", "old")
    build("deb", "old")
    assert stamps.are_built(["guest"], "old")
    assert not stamps.are_built(["guest"], "new")
    build("deb", "new")
    assert not stamps.are_built(["guest"], "old")
    build("guest", "new")
    build("deb", "new", has_new_options=True)
    assert not stamps.are_built(["guest"], "new")
    with stamps.stamping(["guest"], False):
        monkeypatch.setattr(stamps, "source_key", lambda: "edited meanwhile")
    assert not stamps.are_built(["guest"], "new")


def test_run_asks_ninja_only_after_a_change(tmp_path, monkeypatch):
    product, root = tmp_path / "product", tmp_path / "root"
    (tmp_path / "guest-root").write_text(f"{root}\n")
    (tmp_path / "build.ninja").touch()
    monkeypatch.setattr(stamps, "BUILD", tmp_path)
    monkeypatch.setattr(stamps, "CACHE", tmp_path)
    monkeypatch.setattr(stamps, "STAMPS", tmp_path)
    monkeypatch.setattr(stamps, "PRODUCTS", {"guest": product})
    monkeypatch.setattr(stamps, "first_source_key", stamps.source_key)
    for changed in product, root:
        with stamps.stamping(["guest"], False):
            product.touch()
            root.touch()
        assert stamps.are_current(["guest"])
        with monkeypatch.context() as patch:
            patch.setattr(stamps, "CACHE", tmp_path / "another")
            assert not stamps.are_current(["guest"])
        later = (tmp_path / "guest").stat().st_mtime + 1
        os.utime(changed, (later, later))
        assert not stamps.are_current(["guest"])
    root.unlink()
    assert not stamps.are_current(["guest"])


def test_kernel_is_compiled_before_the_folder_is_locked(monkeypatch):
    order = []
    monkeypatch.setitem(project.SLOW_INGREDIENTS, "debug-guest",
                        lambda: order.append("kernel"))
    monkeypatch.setattr(project, "acquire", lambda *_: order.append("lock"))
    project.build(["debug-guest"])
    assert order == ["kernel", "lock"]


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


def test_bytecode_is_no_reason_to_rebuild(tmp_path):
    def is_stale():
        return "no work" not in shell("ninja -n")

    shell("""mkdir c python; touch c/a.c python/a.py
        printf '%s\\n' 'rule touch' ' command = touch $out' \
            ' depfile = $out.d' 'build product: touch' >build.ninja""")
    util.write_depfile(Path("product"), tmp_path / "c", tmp_path / "python")
    shell("touch -d yesterday c python */a.*; ninja")
    shell("mkdir python/__pycache__; touch -d tomorrow python")
    assert not is_stale()
    shell("touch c/new.c; touch -d tomorrow c")
    assert is_stale()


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
