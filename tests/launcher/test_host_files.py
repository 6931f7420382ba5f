# SPDX-License-Identifier: GPL-2.0-or-later
"""What a guest leaves in a shared folder leads the launcher nowhere else."""

import os
import re
import socket
from pathlib import Path

import pytest

from support.command import complaint
from vcxlib.common.errors import VcxError
from vcxlib.vm import hostfiles, registry

SUCCEED = "\nsend(EXIT, me, b'0')"


@pytest.fixture
def precious(outside):
    """A file outside the share, whose folder must stay as it is."""
    path = outside / "private/file"
    path.parent.mkdir()
    path.write_text("precious")
    yield path
    assert path.read_text() == "precious"
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("trick", [
    "os.symlink(precious, 'logs/file.state')",
    "os.mkfifo('logs/file.state')",
    "os.rename('logs', 'old'); os.symlink(os.path.dirname(precious), 'logs')",
], ids=["link", "pipe", "linked folder"])
def test_state_goes_to_the_cache_instead(fake_run, precious, outside, trick):
    os.mkdir("logs")
    line = complaint(fake_run(f"precious = {str(precious)!r}; {trick}",
                              "--console", "logs/file", "--timeout", "1"), 124)
    state = Path(re.search("state is in (.*);", line)[1])
    assert state.is_relative_to(outside / "cache") and state.is_file()


def test_replaced_console_is_not_read(fake_run):
    assert "BUG: hidden" in complaint(fake_run(
        "console.write(b'<0>BUG: hidden\\n'); os.remove('console'); "
        "os.mkfifo('console')" + SUCCEED, "--console", "console"))


@pytest.mark.parametrize("link, options", [
    ("left", "--console left"), ("left", "--pcap left"),
    ("left.1", "--nodes 2 --console left"),
    ("left.1", "--nodes 2 --pcap left"),
    ("folder", "--console folder/new"), ("folder", "--share folder"),
    ("folder", "--share folder:ro"),
])
def test_link_from_an_earlier_run(fake_run, precious, link, options):
    os.symlink(precious.parent if link == "folder" else precious, link)
    assert f"{link} is a link out of a shared directory" in complaint(
        fake_run(SUCCEED, *options.split()))


def test_harmless_links_are_followed(fake_run, outside, tmp_path):
    os.mkdir("folder")
    os.symlink("folder/../folder", "inner")
    (outside / "own").symlink_to(tmp_path / "inner/console")
    done = fake_run(SUCCEED, "--console", outside / "own", "--share", "inner",
                    "--pcap", "/dev/null")
    assert (done.returncode, done.stderr) == (0, b"")
    assert "booting" in Path("folder/console").read_text()
    assert b"booting" in fake_run(SUCCEED, "--console", "/dev/stdout").stdout


def test_link_made_after_the_check(precious, tmp_path):
    os.symlink(precious, "file")
    os.symlink(precious.parent, "folder")
    for name in "file", "folder/file":
        with pytest.raises((VcxError, NotADirectoryError)):
            hostfiles.create_exposed(tmp_path / name)


def test_registry_in_a_shared_folder(precious, monkeypatch):
    monkeypatch.setattr(registry, "folder", Path)
    os.mkdir("folder.0.qmp")
    with (registry.claim("real", 0),
          socket.create_server("odd.qmp", family=socket.AF_UNIX)):
        os.symlink("real.0.qmp", "link.0.qmp")
        assert registry.running() == {"real": [0]}
    os.remove("names.lock")
    os.symlink(precious, "names.lock")
    with pytest.raises(OSError, match="names.lock"):
        registry.find(None, None)
