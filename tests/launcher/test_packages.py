# SPDX-License-Identifier: GPL-2.0-or-later
"""Packages that Debian's own scripts have set up."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from support.command import shell, vcx
from vcxlib.build import ingredients, layers, system
from vcxlib.common.errors import VcxError

SERVERS = ["nfs-kernel-server", "openssh-server", "tcpdump"]
USE_SERVERS = """
cd; ss -Hltn
ssh-keygen -q -t ed25519 -N '' -f .ssh/id_ed25519
cp .ssh/id_ed25519.pub .ssh/authorized_keys
echo vcx $(cat /etc/ssh/ssh_host_*.pub) >.ssh/known_hosts
/usr/sbin/sshd

tcpdump -i lo -c 1 -w /tmp/frames port 22 2>/tmp/said & capture=$!
until grep -q listening /tmp/said; do kill -0 $capture; sleep 0.1; done
ssh -o BatchMode=yes vcx echo logged in
wait $capture
stat -c %U /tmp/frames

mkdir /tmp/export
echo served >/tmp/export/file
echo '/tmp/export *(ro,fsid=0,no_subtree_check)' >>/etc/exports
service rpcbind start >&2
service nfs-kernel-server start >&2
echo Y >/proc/fs/nfsd/v4_end_grace
mount -t nfs vcx:/ /mnt
cat /mnt/file
umount /mnt

stat -c '%U %G %a' /etc/shadow /var/lib/nfs/sm
"""
POSTINST = """#!/bin/sh -e
useradd --uid 321 keeper
install -o keeper -g mail -m 2750 /dev/null /etc/kept
update-alternatives --install /usr/bin/word word /etc/kept 1
printf '#!/bin/sh\\ntouch /etc/started\\n' >/etc/init.d/keeper
# Without an init and a runlevel, nothing would start in any case.
touch /usr/sbin/init
printf '#!/bin/sh\\necho N 2\\n' >/usr/sbin/runlevel
chmod +x /etc/init.d/keeper /usr/sbin/runlevel
ln -s ../init.d/keeper /etc/rc2.d/S01keeper
invoke-rc.d keeper start
# Being static, busybox sees through fakechroot.
busybox touch {outside}/touched || true
"""


def image_tool(image, *command):
    return subprocess.run(
        ingredients.guest_root().command([*command, image], image.parent),
        capture_output=True, text=True)


def inode(image, path):
    """Return its owner, group and mode, or None if the image lacks it."""
    found = re.search(r"Uid: (\d+) +Gid: (\d+) +Access: (\d+)", image_tool(
        image, "dump.erofs", f"--path={path}").stdout)
    return found and found.groups()


def install(postinst):
    Path("keeper/DEBIAN").mkdir(parents=True)
    Path("keeper/DEBIAN/control").write_text(
        "Package: keeper\nVersion: 1\nArchitecture: all\n"
        "Maintainer: none\nDescription: none\n")
    Path("keeper/DEBIAN/postinst").write_text(postinst)
    shell("chmod -R 755 keeper; dpkg-deb --root-owner-group --build keeper")
    layers.install([Path("keeper.deb")], system.find("stock").root, Path.cwd())
    return Path.cwd() / layers.LAYER


def test_servers_work():
    done = vcx("run", "--driver", "rxe", "--package", ",".join(SERVERS), "--",
               "sh", "-ec", USE_SERVERS)
    assert done.returncode == 0, done.stderr
    assert done.stdout.decode().splitlines() == [
        "logged in", "tcpdump", "served", "root shadow 640",
        "statd nogroup 755"]

    layer = system.disks(system.find("stock"), "stock", SERVERS)[1]
    assert inode(layer, "/etc/ssh/sshd_config")
    assert not inode(layer, "/etc/ssh/ssh_host_rsa_key")


@pytest.mark.parametrize("namespaces", [True, False],
                         ids=["bwrap", "fakechroot"])
def test_script_changes_the_layer_alone(namespaces, outside, monkeypatch):
    if not namespaces:
        (outside / "bwrap").symlink_to("/bin/false")
        monkeypatch.setenv("PATH", f"{outside}:{os.environ['PATH']}")
    layer = install(POSTINST.format(outside=outside))
    assert inode(layer, "/etc/kept")[:2] == ("321", "8")
    assert inode(layer, "/etc/alternatives/word")
    for absent in "/etc/started", "/usr/sbin/policy-rc.d", "/usr/bin/bash":
        assert not inode(layer, absent)
    assert not (outside / "touched").exists()


def test_host_that_cannot_confine_scripts(outside, monkeypatch, capfd):
    refuser = outside / "as-root"
    refuser.write_text(f"#!/bin/sh\nexit {layers.CANNOT_CONFINE}\n")
    refuser.chmod(0o755)
    monkeypatch.setattr(layers, "AS_ROOT", refuser)
    Path("keeper/usr/share/kept").mkdir(parents=True)
    assert inode(install("#!/bin/sh\nexit 3\n"), "/usr/share/kept")
    assert "unpacked but not set up" in capfd.readouterr().err


def test_failing_script_is_quoted_and_named(capfd):
    with pytest.raises(VcxError, match="dpkg cannot install 'keeper'"):
        install("#!/bin/sh\necho no licence; exit 3\n")
    assert "no licence" in capfd.readouterr().err
    assert sorted(os.listdir()) == ["keeper", "keeper.deb"]
