# SPDX-License-Identifier: GPL-2.0-or-later
"""A guest that has DKMS, dpkg's records and udev, and a disk that lasts.

Its disk is the guest system plus archives that are appended to the initramfs,
whose folder /overlay lies over that system from the start of a boot.
"""

import shutil
import subprocess
import urllib.parse

from support.cards import plug_in, two_cards
from vcxlib.build import ingredients
from vcxlib.build.paths import BUILD, INITRAMFS, SOURCE
from vcxlib.vm.machine import Share

# What systemd would do at boot to find drivers.
BOOT_SCRIPT = """\
#!/bin/sh -e
/usr/lib/systemd/systemd-udevd --daemon
/usr/lib/systemd/systemd-modules-load
udevadm trigger --action=add
udevadm settle
ls /sys/module > /run/modules-at-boot
touch /run/booted
"""


def dkms_package():
    return max(BUILD.glob("packaging/vcx-ib-dkms_*.deb"),
               key=lambda path: path.stat().st_mtime)


def dpkg_status(*roots):
    """These packages were unpacked, not installed, so dpkg knows of none."""
    for root in roots:
        for stem in ingredients.read_list(root.folder / "packages"):
            name, version, architecture = urllib.parse.unquote(stem).split("_")
            yield name, (f"Package: {name}\nStatus: install ok installed\n"
                         f"Version: {version}\nArchitecture: {architecture}\n"
                         "Maintainer: Debian\nDescription: unpacked\n\n")


def make_disk(folder):
    system = ingredients.guest_root()
    additions = ingredients.real_host_additions()
    stage = folder / "stage"
    overlay = stage / "overlay"
    shutil.copytree(additions.tree, overlay, symlinks=True)
    shutil.copytree(system.tree / "usr/src", overlay / "usr/src",
                    symlinks=True)

    stanzas = dict(dpkg_status(system, additions))
    files = {"var/lib/dpkg/status": "".join(stanzas.values()),
             **{f"var/lib/dpkg/info/{name}.list": "" for name in stanzas},
             # A real host keeps no driver from loading.
             "etc/modprobe.d/vcx.conf": "",
             "etc/rc.local": BOOT_SCRIPT}
    for name, text in files.items():
        (overlay / name).parent.mkdir(parents=True, exist_ok=True)
        (overlay / name).write_text(text)
    (overlay / "etc/rc.local").chmod(0o755)

    disk = folder / "disk.cpio"
    shutil.copyfile(INITRAMFS, disk)
    with disk.open("ab") as archive:
        subprocess.run(system.command(
            ["sh", "-c", "find overlay | cpio --quiet -o -H newc -R 0:0"],
            folder), cwd=stage, stdout=archive, check=True)
    shutil.rmtree(stage)
    return disk


class RealHost:
    def __init__(self, boot, folder):
        self._boot = boot
        self._disk = make_disk(folder)
        self.shared = folder / "shared"
        self.shared.mkdir()

    def power_on(self):
        guest = self._boot(**two_cards(
            qemu_args=["-initrd", str(self._disk)],
            shares=[Share(SOURCE, read_only=True), Share(self.shared)]))
        plug_in(guest)
        # Most of them are compressed, and depmod would take many minutes.
        guest.run("find /usr/lib/modules/*/kernel -name '*.ko.xz' -delete")
        return guest

    def reboot(self, guest):
        """Keep every file that has been written since the boot."""
        changes = self.shared / "changes.cpio"
        guest.run(f"""
            mkdir /tmp/overlay; mount --bind / /tmp/overlay; cd /tmp
            find overlay/{{etc,usr,var}} -type d -o -cnewer /run/booted |
                cpio --quiet -o -H newc -C 65536 > {changes}""")
        guest.close()
        with self._disk.open("ab") as disk:
            disk.write(changes.read_bytes())
        return self.power_on()
