# SPDX-License-Identifier: GPL-2.0-or-later
"""A Debian system in a folder, with just what apt says vcx-ib-dkms needs."""

import subprocess

from support.real_host import dpkg_status
from vcxlib.build import debian, ingredients
from vcxlib.build.layers import LINKS_INTO_USR

# Compiling under qemu-user.
DEADLINE = 3600
# The package itself, and what some headers bring along to boot with.
LEFT_OUT = ("vcx-ib-dkms", "linux-image-", "initramfs-tools")
ARM64_ELF = (r"\x7fELF\x02\x01\x01" + 9 * r"\x00" + r"\x02\x00\xb7\x00:"
             + 7 * r"\xff" + r"\x00" + 8 * r"\xff" + r"\xfe\xff\xff\xff")
# From Linux 6.7 on, a user namespace can have formats of its own.
WITH_QEMU_USER = f"""
    mount -t binfmt_misc none /proc/sys/fs/binfmt_misc
    printf %s ':arm64:M::{ARM64_ELF}:'"$0"':F' \
        > /proc/sys/fs/binfmt_misc/register
    exec "$@"
"""
# The little of what the packages' own scripts would have done.
SET_UP = """
    cp /usr/share/base-passwd/passwd.master /etc/passwd
    cp /usr/share/base-passwd/group.master /etc/group
    ln -sf mawk /usr/bin/awk
    ln -sf which.debianutils /usr/bin/which
"""


class DebianHost(ingredients.Root):
    def install_needs(self, deb, index, *more):
        wanted = ["?essential", "mawk", "openssl", *more, str(deb)]
        debs = [each for each in debian.fetch_closure(wanted, index)
                if not each.name.startswith(LEFT_OUT)]
        for name in LINKS_INTO_USR:
            (self.tree / "usr" / name).mkdir(parents=True)
            (self.tree / name).symlink_to(f"usr/{name}")
        debian.unpack(debs, self.tree)
        (self.folder / "packages").write_text(
            "\n".join(each.stem for each in debs))

        stanzas = dict(dpkg_status(self))
        records = self.tree / "var/lib/dpkg"
        (records / "info").mkdir(exist_ok=True)
        (records / "status").write_text("".join(stanzas.values()))
        for name in stanzas:
            (records / f"info/{name}.list").touch()
        self.run(SET_UP)

    @property
    def release(self):
        return min(path.name for path in self.tree.glob("usr/lib/modules/*"))

    def run(self, script, status=0):
        """Return all that it wrote."""
        command = ["bwrap", "--die-with-parent", "--unshare-all", "--uid", "0",
                   "--gid", "0", "--bind", self.tree, "/", "--dev", "/dev",
                   "--proc", "/proc", "--chdir", "/", "--clearenv", "--setenv",
                   "PATH", "/usr/sbin:/usr/bin", "sh", "-ec", script]
        if (self.tree / "usr/lib/aarch64-linux-gnu").exists():
            qemu = ingredients.unpacked_alone("qemu-user", "qemu-user")
            command = ["unshare", "--map-root-user", "--mount", "sh", "-ec",
                       WITH_QEMU_USER, qemu / "usr/bin/qemu-aarch64", *command]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, text=True,
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                              timeout=DEADLINE)
        assert done.returncode == status, done.stdout
        return done.stdout
