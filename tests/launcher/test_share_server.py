# SPDX-License-Identifier: GPL-2.0-or-later
"""The host's side of a share holds, whatever the guest's kernel asks."""

import contextlib
import os
import re
from pathlib import Path

import pytest

from support.command import VCX, complaint, need_namespaces, shell
from support.fuse_client import FuseClient
from vcxlib.build import own_kernel
from vcxlib.build.kernel import GUEST_FRAGMENT
from vcxlib.vm import launch, virtiofs
from vcxlib.vm.machine import Machine, Share

SUCCEED = "\nsend(EXIT, me, b'0')"


@pytest.fixture
def client(tmp_path):
    """Serves "share", which has a file and a link to the folder above."""
    Path("share").mkdir()
    Path("share/up").symlink_to("..")
    for name in "share/inside", "beside":
        Path(name).touch()

    def connect(read_only=False):
        server = stack.enter_context(virtiofs.serve(
            Share(tmp_path / "share", read_only), Machine(),
            launch.unique_name()))
        return FuseClient(server.connection, stack)

    with contextlib.ExitStack() as stack:
        yield connect


@pytest.mark.parametrize("way_out", ["..", "up", "{tmp_path}"])
def test_no_name_leads_out_of_a_share(client, tmp_path, way_out):
    guest, above = client(), way_out.format(tmp_path=tmp_path)
    guest.mkdir("folder")
    guest.rename("inside", "folder/inside")
    for request, *names in [(guest.mkdir, f"{above}/new"),
                            (guest.unlink, f"{above}/beside"),
                            (guest.rename, f"{above}/beside", "taken"),
                            (guest.rename, "folder", f"{above}/given")]:
        with pytest.raises(PermissionError):
            request(*names)
    with pytest.raises(FileNotFoundError):
        guest.lookup(f"{above}/beside")
    assert sorted(os.listdir()) == ["beside", "share"]


def test_link_in_the_place_of_a_running_share(client, tmp_path):
    guest = client()
    os.rename("share", "moved")
    os.symlink(tmp_path, "share")
    guest.mount()
    assert guest.lookup("inside") == os.stat("moved/inside").st_ino


def test_server_that_dies_ends_the_run(fake_run, tmp_path):
    line = complaint(fake_run("""
for pid in open(f"/proc/{os.getppid()}/task/{os.getppid()}/children"
                ).read().split():
    if int(pid) != os.getpid():
        os.kill(int(pid), 9)
hang()"""))
    assert f"virtiofsd that served {tmp_path} was killed by signal 9" in line


def test_server_that_cannot_start_says_why(fake_run):
    assert re.search("virtiofsd .* status 1: .*descriptors", complaint(
        fake_run("hang()", script='ulimit -n 64; exec "$@"')))


@pytest.mark.parametrize("words, device", [
    ("-smbios type=1,product=memory", "vhost-user-fs-pci"),
    ("-m 1G", "virtio-9p-pci"), ("-numa node", "virtio-9p-pci"),
    ("-M memory-backend=mine", "virtio-9p-pci")])
def test_own_memory_means_9p(fake_run, words, device):
    done = fake_run(
        r"send(STDOUT, me, option(r'(\S+),\S*tag=share0').encode())" + SUCCEED,
        *(f"--qemu-arg={word}" for word in words.split()))
    assert done.stdout.decode().startswith(device)
    assert (b"9p, " in done.stderr) == ("9p" in device)


@pytest.mark.parametrize("lacking, kind", [
    ("-mknod,-setfcap", "virtiofs"), ("-fowner", "9p")])
def test_root_of_a_container(lacking, kind):
    need_namespaces()
    as_root = "unshare --map-root-user" if os.geteuid() else ""
    assert f"{kind}\n" in shell(
        f"{as_root} setpriv --bounding-set={lacking} {VCX} run --driver rxe "
        "-- sh -c 'touch made; findmnt -no FSTYPE .'")
    assert Path("made").exists()


def test_host_without_landlock_gets_9p(monkeypatch):
    assert virtiofs.obstacle(Machine()) is None
    monkeypatch.setattr(virtiofs, "LEAST_LANDLOCK", 1000)
    assert "Landlock" in virtiofs.obstacle(Machine())


@pytest.mark.parametrize("dropped, release, reason", [
    ("FUSE_FS|VIRTIO_FS", "6.12.0", "the kernel lacks CONFIG_VIRTIO_FS"),
    ("NOTHING", "6.1.170+", "the kernel is older than 6.6"),
    ("NOTHING", "6.10.0-rc1", None)])
def test_own_kernel_may_do_without(tmp_path, dropped, release, reason):
    config = tmp_path / ".config"
    config.write_text(re.sub(f"CONFIG_({dropped})=y", "",
                             GUEST_FRAGMENT.read_text()))
    Path(own_kernel.RELEASE).parent.mkdir(parents=True)
    Path(own_kernel.RELEASE).write_text(release)
    own_kernel.check_options(config, ["vcx"])
    assert virtiofs.obstacle(Machine(kernel=str(tmp_path))) == reason
