# SPDX-License-Identifier: GPL-2.0-or-later
"""Other hosts, each a root directory with an ordinary user.

Entering one takes root or sudo.  A user namespace would not do: the user
must be able to use sudo there, and to make namespaces or be denied them.
"""

import shlex
import shutil
import subprocess
from pathlib import Path

from support.command import SUDO, copy_of_source, network_settings, shell
from vcxlib.build import host, ingredients, mirrors
from vcxlib.build.debian import OLD_SUITE, SUITE

UID = 1234
HOME = "/home/user"
# A cold `vcx test`, on a busy host.
DEADLINE = 4 * 3600
MOUNT = """
    mount --rbind "$0" "$0"; cd "$0"
    mount -t proc proc proc; mount --rbind /dev dev; mount --rbind /sys sys
"""
PIVOT = 'pivot_root . mnt; umount -l /mnt; exec chroot --userspec=%s / "$@"'
# The kernel gives no user namespace to a process that is in a chroot.
CHROOT = 'exec chroot --userspec=%s . "$@"'


class BareRoot:
    def __init__(self, tree, has_namespaces=True):
        self.tree = tree
        self.home = tree / HOME[1:]
        self.has_namespaces = has_namespaces

    def command(self, script, as_user=True, has_network=True):
        enter = PIVOT if self.has_namespaces else CHROOT
        return [*SUDO, "unshare", "--mount", "--pid", "--fork", "--kill-child",
                *([] if has_network else ["--net"]), "sh", "-ec",
                MOUNT + enter % (f"{UID}:{UID}" if as_user else "0:0"),
                self.tree, "env", "-i", f"HOME={HOME}", *network_settings(),
                "PATH=/usr/bin:/bin" + ("" if as_user else ":/usr/sbin"),
                # With no exec at its end, sh reaps orphans, as init would.
                "sh", "-ec", f"cd; {script}\nexit"]

    def run(self, script, status=0, **how):
        """Return all that it wrote."""
        done = subprocess.run(
            self.command(script, **how), stdin=subprocess.DEVNULL, text=True,
            stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=DEADLINE)
        assert done.returncode == status, done.stdout
        return done.stdout

    def outside(self, *words):
        shell(shlex.join(map(str, [*SUDO, *words])), timeout=DEADLINE)

    def give(self, path):
        """Move a file or directory into the user's home."""
        self.outside("mv", path, self.home)
        self.outside("chown", "-R", f"{UID}:{UID}", self.home)

    def give_checkout(self):
        self.give(copy_of_source(self.tree.with_name("vcx")))

    def remove(self):
        self.outside("rm", "-rf", "--one-file-system", self.tree)


def debian(tree, suite=SUITE, **settings):
    """The least that debootstrap installs, and sudo.  It has no Python."""
    root = BareRoot(tree, **settings)
    root.outside("debootstrap", "--variant=minbase", "--include=sudo", suite,
                 tree, mirrors.find_mirror())
    root.outside("mkdir", root.home)
    root.outside("cp", "/etc/hosts", tree / "etc")
    root.run(f"""
        useradd --uid {UID} --user-group --home-dir {HOME} user
        echo 'user ALL=NOPASSWD: ALL' >/etc/sudoers.d/user
        echo 'Defaults !fqdn' >>/etc/sudoers.d/user
        apt-get clean""", as_user=False)
    return root


def derivative(tree):
    """A system with apt that differs from Debian in the ways Ubuntu does.

    It has another name and an archive of its own, knows none of Debian 13's
    keys, and denies user namespaces.  Its packages are Debian 12's.
    """
    root = debian(tree, OLD_SUITE, has_namespaces=False)
    offered = [*host.BUILD_PACKAGES, *host.KERNEL_PACKAGES,
               *host.TEST_PACKAGES, "debootstrap", "python3"]
    root.run(f"""
        apt-get update
        apt-get install -y --download-only --no-install-recommends \
            {" ".join(offered)}
        mv /var/cache/apt/archives /srv/archive
        rm -r /var/lib/apt/lists/* /srv/archive/partial
        echo 'deb [trusted=yes] file:/srv/archive ./' >/etc/apt/sources.list
        printf 'ID=other\\nID_LIKE=debian\\nPRETTY_NAME=Other\\n' \
            >/usr/lib/os-release
        cat /usr/share/keyrings/debian-archive-{OLD_SUITE}-*.gpg \
            >{mirrors.KEYRING}""", as_user=False)
    root.outside("env", "-C", tree / "srv/archive", "sh", "-c",
                 "apt-ftparchive packages . >Packages")
    return root


class Busybox(BareRoot):
    """A root with one static program, no C library and no user database."""

    def __init__(self, tree):
        super().__init__(tree, has_namespaces=False)
        for name in "bin", "dev", "proc", "sys", "tmp", HOME[1:]:
            (tree / name).mkdir(parents=True)
        (tree / "tmp").chmod(0o1777)
        program = shutil.copy(
            ingredients.guest_root().tree / "usr/bin/busybox", tree / "bin")
        for applet in set(shell(f"{program} --list").split()) - {"busybox"}:
            Path(program).with_name(applet).symlink_to("busybox")
