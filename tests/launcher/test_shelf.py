# SPDX-License-Identifier: GPL-2.0-or-later
"""Which saved guest fits, what its file holds, and how many are kept."""

import dataclasses
import io
import os
import random
import signal
import subprocess
import sys
from ipaddress import IPv4Interface
from pathlib import Path

import pytest

from support.command import DEADLINE
from vcxlib.build import system
from vcxlib.build.paths import SOURCE
from vcxlib.vm import shelf, snapshot
from vcxlib.vm.machine import Machine, Share
from vcxlib.vm.snapshot import CHUNK, PAGE, Damaged, Snapshot

USUAL = Machine(shares=[Share(Path("/one"))])
SHAPING = {"driver": "mlx5", "kernel": "debug", "root": "host",
           "packages": ["zsh"], "mkey_cache": "cold",
           "device": {"faults": "cmd=NOP"}, "node": 1, "nodes": 2, "mtu": 1500,
           "cpus": 1, "memory": "1G", "internet": True, "append": ["quiet"],
           "adapters": 2, "bridges": ["br0"], "link": "ib",
           "ipoib_mtu": 65520,
           "addresses": [IPv4Interface("192.168.7.1/24")],
           "shares": [], "qemu_args": ["-device", "intel-iommu"]}
SAVED = Snapshot({"VCX_DEV": "a"}, b"console", b"devices")
RAM_SIZE = 4 * CHUNK


def settings(**changes):
    return shelf.settings_of(dataclasses.replace(USUAL, **changes), "virtiofs")


@pytest.fixture(autouse=True)
def own_shelf(outside, monkeypatch):
    monkeypatch.setattr(shelf, "SAVED", outside)
    monkeypatch.setattr(shelf, "SPARE_BYTES", 0)


@pytest.fixture
def new_ram(request):
    def make(contents={}):
        fd = os.memfd_create("ram")
        request.addfinalizer(lambda: os.close(fd))
        os.ftruncate(fd, RAM_SIZE)
        for address, data in contents.items():
            os.pwrite(fd, data, address)
        return fd

    return make


@pytest.mark.parametrize("field", SHAPING)
def test_what_shapes_a_guest_is_in_its_key(field):
    assert settings(**{field: SHAPING[field]}) != settings()


def test_what_comes_after_the_save_is_not():
    assert settings(memlock=1, memory="2048M",
                    shares=[Share(Path("/two"), True, Path("/three"))]
                    ) == settings()
    assert settings(nodes=8) == settings(nodes=2)


def test_only_the_node_with_opensm_depends_on_the_subnet_manager():
    assert [settings(link="ib", nodes=2, node=node, subnet_manager="none")
            == settings(link="ib", nodes=2, node=node)
            for node in (0, 1)] == [False, True]


@pytest.mark.parametrize("name", ["qemu", "kernel", "initramfs", "root"])
def test_rebuilt_file_makes_it_stale(name, tmp_path, monkeypatch):
    for each in "qemu", "kernel", "initramfs", "root":
        (tmp_path / each).write_text("old")
        os.utime(tmp_path / each, (0, 0))
    monkeypatch.setattr(system, "qemu_program", lambda: tmp_path / "qemu")
    monkeypatch.setattr(system, "find", lambda *_: system.copies_in(tmp_path))
    before = shelf.place_of(USUAL, "9p")
    assert shelf.place_of(USUAL, "9p") == before
    (tmp_path / name).write_text("new")
    assert shelf.place_of(USUAL, "9p") != before


@pytest.mark.parametrize("changes", [
    {"fresh_boot": True}, {"gdb": True}, {"pcap": Path("frames")},
    {"kernel": "/my/linux"}, {"slirp": ["guestfwd=..."]},
    {"qemu_args": ["-rtc", "base=2001-01-01"]}, {"qemu_args": ["-device"]},
    {"qemu_args": ["-device", "intel-iommu", "-device", "vfio-pci"]}], ids=str)
def test_what_has_to_boot(changes):
    assert shelf.can_resume(Machine(qemu_args=SHAPING["qemu_args"]))
    assert not shelf.can_resume(Machine(**changes))


def written(ram):
    file = io.BytesIO()
    snapshot.write(file, SAVED, ram)
    return file.getvalue()


def test_ram_comes_back_and_zeros_take_no_room(new_ram):
    noise = random.Random(1).randbytes
    ram = new_ram({0: noise(PAGE), PAGE: bytes(CHUNK) + noise(CHUNK + PAGE),
                   RAM_SIZE - 1: b"\1"})
    data, again = written(ram), new_ram()
    assert snapshot.read(io.BytesIO(data), again) == SAVED
    assert os.pread(again, RAM_SIZE, 0) == os.pread(ram, RAM_SIZE, 0)
    assert len(data) // PAGE == CHUNK // PAGE + 3


def test_any_damage_is_noticed(new_ram):
    data, ram = written(new_ram({PAGE: b"\1"})), new_ram()
    for offset, byte in enumerate(data):
        head = data[:offset]
        for damaged in head, head + bytes([byte ^ 0x80]) + data[offset + 1:]:
            with pytest.raises(Damaged):
                snapshot.read(io.BytesIO(damaged), ram)
    assert os.fstat(ram).st_size == RAM_SIZE


@pytest.fixture
def put(new_ram):
    """Save so many pages under a name, and return all names."""
    def save(name, pages=1):
        data = b"\1" * pages * PAGE
        with shelf.putting(shelf.SAVED / name, new_ram({0: data})) as file:
            if file:
                file.write(data)
                file.flush()
        return sorted(os.listdir(shelf.SAVED))

    return save


def test_new_build_replaces_the_old(put):
    put("a-old")
    put("b-old")
    assert put("a-new") == ["a-new", "b-old"]


def test_longest_unused_goes_first(put, monkeypatch):
    monkeypatch.setattr(shelf, "MOST_BYTES", 3 * PAGE)
    for age, name in enumerate(["a-1", "b-1", "c-1"]):
        put(name)
        os.utime(shelf.SAVED / name, (age, age))
    shelf.take(shelf.SAVED / "a-1").close()
    assert put("d-1") == ["a-1", "c-1", "d-1"]
    assert put("huge-1", pages=4) == ["a-1", "c-1", "d-1"]
    assert put("e-1", pages=3) == ["e-1"]


def test_last_of_the_disk_is_left_alone(put, monkeypatch):
    monkeypatch.setattr(shelf, "SPARE_BYTES", 1 << 60)
    assert put("a-1") == []


def test_disk_without_nameless_files(put, monkeypatch):
    monkeypatch.setattr(os, "O_TMPFILE", os.O_DIRECTORY)
    assert put("a-1") == ["a-1"]


@pytest.mark.parametrize("make", [os.mkfifo, lambda path: path.symlink_to(
    __file__)], ids=["pipe", "link"])
def test_only_a_file_is_taken(make):
    make(shelf.SAVED / "a-1")
    assert shelf.take(shelf.SAVED / "a-1") is None
    assert not os.listdir(shelf.SAVED)


def test_killed_launcher_leaves_nothing(tmp_path):
    done = subprocess.run([sys.executable, "-c", """if True:
        import os, signal
        from vcxlib.vm import shelf
        shelf.SPARE_BYTES = 0
        with shelf.putting(shelf.SAVED / "a-1", os.memfd_create("")) as file:
            file.write(bytes(1 << 20))
            signal.raise_signal(signal.SIGKILL)
    """], timeout=DEADLINE, env={"PYTHONPATH": str(SOURCE / "scripts"),
                                 "XDG_CACHE_HOME": str(tmp_path)})
    assert done.returncode == -signal.SIGKILL
    assert not os.listdir(tmp_path / "vcx/saved")
